"""Runs helm. Values reach it in a file, so that it parses none of a user's text."""

import json
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stress.clients.kube import Object
from stress.cluster import programs, tools
from stress.targets.objects import parse_objects


def template(chart: Path, release: str, namespace: str, values: Mapping[str, Any]) -> list[Object]:
    """The chart's objects, with its CRDs and all hooks but its tests."""
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump(values, file)
        file.flush()
        text = programs.run(
            *(tools.tool_path("helm"), "template", release, chart.absolute(), "--include-crds"),
            *("--skip-tests", "--values", file.name, f"--namespace={namespace}"),
            env={"KUBECONFIG": os.devnull},
        )
    return parse_objects(str(chart), text)


def hooks_of(item: Object) -> set[str]:
    """When helm would make it. Empty for an ordinary object."""
    listed = (item["metadata"].get("annotations") or {}).get("helm.sh/hook") or ""
    return {hook.strip() for hook in listed.split(",")} - {""}


def is_installed(item: Object) -> bool:
    """A hook for a deletion, say, would undo the installation."""
    hooks = hooks_of(item)
    return not hooks or bool(hooks & {"pre-install", "post-install"})
