"""Runs helm. Values reach it in a file, so that it parses none of a user's text."""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from stress.clients.kube import Object
from stress.cluster import programs, tools
from stress.record.redaction import learn
from stress.targets.objects import parse_objects

# The scenario's own deadlines judge a slow hook, so helm's must not come first.
HOOK_TIMEOUT_S = 3600


def template(
    chart: Path, release: str, namespace: str, values: Mapping[str, Any], upgrade: bool = False
) -> list[Object]:
    """The chart's objects, with its CRDs and all hooks but its tests."""
    with _in_a_file(values) as flag:
        text = programs.run(
            *(tools.tool_path("helm"), "template", release, chart.absolute(), "--include-crds"),
            *("--skip-tests", flag, f"--namespace={namespace}", *["--is-upgrade"] * upgrade),
            env={"KUBECONFIG": os.devnull},
        )
    return parse_objects(str(chart), text)


def change_release(
    verb: str,
    release: str,
    namespace: str,
    kubeconfig: Path,
    chart: Path,
    values: Mapping[str, Any],
    on_start: Callable[[subprocess.Popen[str]], None],
) -> None:
    """Install, upgrade or uninstall it, and wait for its hooks."""
    # These variables would win over the kubeconfig, and aim helm at another cluster.
    env = {name: "" for name in os.environ if name.startswith(("HELM_KUBE", "HELM_DRIVER"))}
    env |= {"KUBECONFIG": str(kubeconfig), "KUBECACHEDIR": str(kubeconfig.with_name("helm-cache"))}
    with _in_a_file(values) as flag:
        programs.run(
            *(tools.tool_path("helm"), verb, release),
            *(() if verb == "uninstall" else (chart.absolute(), flag)),
            *(f"--namespace={namespace}", f"--timeout={HOOK_TIMEOUT_S}s"),
            env=env,
            timeout_s=HOOK_TIMEOUT_S,
            on_start=on_start,
        )


def is_installed(item: Object) -> bool:
    """A hook for a deletion, say, would undo the installation."""
    listed = (item["metadata"].get("annotations") or {}).get("helm.sh/hook") or ""
    hooks = {hook.strip() for hook in listed.split(",")} - {""}
    return not hooks or bool(hooks & {"pre-install", "post-install"})


@contextmanager
def _in_a_file(values: Mapping[str, Any]) -> Iterator[str]:
    learn(values)  # helm quotes them when it fails
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump(values, file)
        file.flush()
        yield f"--values={file.name}"
