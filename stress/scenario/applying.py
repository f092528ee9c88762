"""Puts objects into a scenario's namespace, and nowhere else."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from stress.clients.kube import Kind, KubeError, Object
from stress.cluster import deploy
from stress.errors import StressError
from stress.record.redaction import learn, redact
from stress.scenario.context import ScenarioContext
from stress.targets.install import manifest_files
from stress.targets.objects import checked_objects, parse_objects, read_objects, title
from stress.targets.templates import merge

Source = Mapping[str, Any] | Iterable[Mapping[str, Any]] | str | os.PathLike[str]


def objects_in(source: Source) -> list[Object]:
    """Text of one line is a path, unless it is a mapping in braces."""
    if isinstance(source, str) and ("\n" in source or source.lstrip().startswith("{")):
        return parse_objects("the text", source)
    if isinstance(source, str | os.PathLike):
        try:
            files = manifest_files(Path(source))
        except ValueError as error:
            raise StressError(str(error)) from None
        return [item for file in files for item in read_objects(file)]
    return checked_objects("the argument", [source] if isinstance(source, Mapping) else source)


def apply(context: ScenarioContext, objects: Iterable[Object]) -> list[Object]:
    """Nothing is applied unless all of them belong in the namespace."""
    placed = [(kind_of(context, item), item) for item in objects]
    applied = []
    for kind, item in placed:
        body = labelled(context, item)
        learn(body)
        try:
            applied.append(context.kube.apply(kind, context.namespace, body, deploy.MANAGER))
        except KubeError as error:  # its text may quote a Secret
            raise StressError(f"{title(item)} was refused: {redact(str(error))}") from None
    return applied


def kind_of(context: ScenarioContext, item: Object) -> Kind:
    kind, namespaced = deploy.discover(context.kube, item["apiVersion"], item["kind"])
    if not namespaced:
        raise StressError(
            f"{title(item)} has no namespace, so it would outlive the scenario: "
            "put it under `install` in the target"
        )
    if item["metadata"].get("namespace") not in (None, context.namespace):
        raise StressError(
            f"{title(item)} names a namespace that is not the scenario's: "
            "remove its `metadata.namespace`"
        )
    return kind


def labelled(context: ScenarioContext, item: Object) -> Object:
    labels = context.testbed.labels
    return merge(item, {"metadata": {"labels": labels}}) if labels else item
