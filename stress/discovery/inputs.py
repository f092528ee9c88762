"""Finds what the manifests and the sample can tell, before there is a cluster."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stress.clients.kube import Object
from stress.cluster import manifests
from stress.discovery import schema
from stress.discovery.draft import Draft
from stress.errors import StressError
from stress.observer.paths import dig
from stress.targets.editing import put
from stress.targets.install import Install
from stress.targets.loading import load_target
from stress.targets.objects import read_objects, title
from stress.targets.sections import OperatorSection
from stress.targets.templates import merge

NAMESPACE = "etcd-operator-system"
RELEASE = "etcd-operator"


def read(source: Path, values: dict[str, Any], image: str, sample: Path) -> Draft:
    draft, install = Draft(), Install.from_path(source.resolve(), values)
    if values and not install.helm:
        raise StressError(f"--values is for a chart, and {source} is not one")
    given = read_objects(sample)
    objects = _render(install, RELEASE, image)
    deployment = operator_deployment(objects, image)
    if install.helm and (name := deployment["metadata"]["name"]) != RELEASE:
        # A run names the release after the Deployment, so the two must agree.
        objects = _render(install, name, image)
        deployment = operator_deployment(objects, image)
        if deployment["metadata"]["name"] != name:
            raise StressError(
                "the chart's Deployment is named after its release. Fix its name in --values, "
                "usually with `fullnameOverride`."
            )
    draft.found("name", _repository(image), "From the image's name.")
    draft.found("install", install.model_dump(mode="json", exclude_defaults=True), "As given.")
    describe_operator(draft, deployment, image)
    describe_resource(draft, objects, given, sample)
    draft.guess("members.labels", {"app": "{name}"}, "No member's pod was seen.")
    return draft


def _render(install: Install, release: str, image: str) -> list[Object]:
    """Rendering takes a target, of which it reads only `install` and these names."""
    names = OperatorSection(
        namespace=NAMESPACE, deployment=release, container=release, labels={"": ""}, image=image
    )
    parts = {"install": install, "operator": names}
    return manifests.render(load_target("reference").model_copy(update=parts))


def operator_deployment(objects: Sequence[Object], image: str) -> Object:
    deployments = [item for item in objects if item["kind"] == "Deployment"]
    with_image = [each for each in deployments if _with_image(each, image)]
    named = [
        each for each in deployments if re.search("manager|operator$", each["metadata"]["name"])
    ]
    for candidates in (deployments, with_image, named):
        if len(candidates) == 1:
            return candidates[0]
    if not deployments:
        raise StressError(
            "the manifests have no Deployment. For a chart that runs etcd with no operator, "
            "start from examples/chart-target.yaml."
        )
    raise StressError(
        f"the operator could be any of {', '.join(map(title, deployments))}. "
        f"Have its manifest name the image {image}."
    )


def describe_operator(draft: Draft, deployment: Object, image: str) -> None:
    meta, containers = deployment["metadata"], dig(deployment, "spec.template.spec.containers")
    draft.found("operator.namespace", meta.get("namespace") or NAMESPACE, "From the manifests.")
    draft.found("operator.deployment", meta["name"], "From the manifests.")
    if chosen := (containers if len(containers) == 1 else _with_image(deployment, image)):
        draft.found("operator.container", chosen[0]["name"], "From the Deployment.")
    else:
        name = next(
            (c["name"] for c in containers if "proxy" not in c["name"]), containers[0]["name"]
        )
        draft.guess("operator.container", name, "The first that is not a proxy.")
    if not (labels := dig(deployment, "spec.selector.matchLabels")):
        raise StressError(f"{title(deployment)} has no `selector.matchLabels`: add some")
    draft.found("operator.labels", labels, "The Deployment's selector.")
    draft.found("operator.image", image, "As given.")


def describe_resource(
    draft: Draft, objects: Sequence[Object], given: Sequence[Object], file: Path
) -> None:
    definitions = {
        (f"{spec['group']}/{version['name']}", spec["names"]["kind"]): (spec, version)
        for spec in (item["spec"] for item in objects if item["kind"] == "CustomResourceDefinition")
        for version in spec["versions"]
    }
    samples = [item for item in given if (item["apiVersion"], item["kind"]) in definitions]
    if len(samples) != 1:
        kinds = ", ".join(sorted(f"{kind} of {version}" for version, kind in definitions))
        raise StressError(
            f"{file} must hold one resource of a kind that the manifests define "
            f"({kinds or 'they hold no CRD'}), and holds {len(samples)}"
        )
    (sample,) = samples
    spec, version = definitions[sample["apiVersion"], sample["kind"]]
    draft.found("resource.api_version", sample["apiVersion"], "From the sample.")
    draft.found("resource.kind", sample["kind"], "From the sample.")
    draft.found("resource.plural", spec["names"]["plural"], "From its CRD.")
    declared = merge(schema.shape_of(sample), dig(version, "schema.openAPIV3Schema") or {})
    draft.schema_fields = dict(schema.fields_of(declared))
    _describe_paths(draft, declared, dig(version, "subresources.scale.specReplicasPath"))
    _describe_bodies(draft, declared, sample)
    if others := [item for item in given if item is not sample]:
        for item in others:
            item["metadata"].pop("namespace", None)
        draft.found("objects", others, "The sample's other objects.")


def _describe_paths(draft: Draft, declared: Object, scaled: str | None) -> None:
    if not (size := (scaled or "").lstrip(".") or schema.size_path(declared)):
        raise StressError(
            "no field of the resource looks like a size, such as `size` or `replicas`. "
            "Write the target by hand, from examples/target.yaml."
        )
    how = "By its name and type in the CRD."
    draft.guess("resource.paths.size", size, how)
    for key, path in (
        ("version", schema.version_path(declared)),
        ("pod_annotations", schema.annotations_path(declared)),
        ("options", schema.options_path(declared)),
        ("tls", schema.tls_path(declared)),
    ):
        if path:
            draft.guess(f"resource.paths.{key}", path, how)
    if draft.get("resource.paths.version"):
        how = (
            "It has a version field. Remove this if the operator does not promise to apply an edit."
        )
        draft.claim("upgrades", how, is_guess=True)


def _describe_bodies(draft: Draft, declared: Object, sample: Object) -> None:
    body = {
        key: sample[key]
        for key in sample
        if key not in ("apiVersion", "kind", "metadata", "status")
    }
    if annotations := sample["metadata"].get("annotations"):
        body["metadata"] = {"annotations": annotations}
    if path := draft.get("resource.paths.version"):
        if written := dig(sample, path):
            prefix = "v" if str(written).startswith("v") else ""
            draft.found("resource.version_prefix", prefix, f"The sample says {written}.")
        else:
            draft.guess("resource.version_prefix", "v", "The sample names no version.")
    storage: Object = {}
    if where := schema.storage_path(declared):
        asked = dig(sample, where)
        storage = put({}, where, asked) if asked else schema.storage_request(declared, where)
    for path in (draft.get("resource.paths.size"), draft.get("resource.paths.version"), where):
        body = _without(body, path.split(".")) if path else body
    draft.found("resource.base", body, "The sample, less what scenarios set.")
    if storage:
        draft.guess("resource.storage", storage, "From the sample, or else from the CRD.")


def _without(body: Any, keys: Sequence[str]) -> Any:
    if not isinstance(body, dict):
        return body
    first, *rest = keys
    return {
        key: _without(value, rest) if key == first else value
        for key, value in body.items()
        if rest or key != first
    }


def _with_image(deployment: Object, image: str) -> list[Object]:
    containers = dig(deployment, "spec.template.spec.containers")
    return [each for each in containers if _repository(each["image"]) == _repository(image)]


def _repository(image: str) -> str:
    return re.split("[:@]", image.rpartition("/")[2])[0]
