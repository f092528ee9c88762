"""Removes what carries a run's label from an existing cluster, and nothing else."""

from collections.abc import Sequence
from contextlib import closing

from stress.clients.blocking import BlockingKube
from stress.clients.kube import NAMESPACES, Kind, KubeError, Object
from stress.cluster import cleanup
from stress.cluster.existing.ownership import CRDS, RUN_LABEL, noted_kinds, run_of
from stress.cluster.testbed import SCENARIO_LABEL
from stress.errors import StressError
from stress.waiting import poll

GONE_TIMEOUT_S = 120


def command_to_remove(run: str, kinds: Sequence[Kind]) -> str:
    names = ",".join(dict.fromkeys(kind.plural for kind in kinds))
    command = f"kubectl delete {names} --all-namespaces --selector={RUN_LABEL}={run}"
    return f"`{command}` (a CRD takes everyone's resources of its kind with it)"


def remove_run(run: str) -> None:
    kinds, ours = noted_kinds(run), f"{RUN_LABEL}={run}"
    try:
        with closing(BlockingKube(cleanup.state_folder(run) / "kubeconfig")) as kube:
            # First, while the operator is there to lift its finalizers.
            _remove(kube, run, [NAMESPACES], f"{ours},{SCENARIO_LABEL}")
            left = _remove(kube, run, kinds, ours)
    except KubeError as error:
        left = [str(error)]
    if left:
        raise StressError(
            f"{run} is not all gone: {'; '.join(left)}. "
            f"To finish, in the same context, run {command_to_remove(run, kinds)}"
        )


def _remove(kube: BlockingKube, run: str, kinds: Sequence[Kind], selector: str) -> list[str]:
    """Return what is left. Errors are tried again, as the API server may be briefly away."""
    waiting: list[str] = []
    spared: list[str] = []

    def all_gone() -> bool:
        waiting.clear()
        spared.clear()
        for kind in kinds:
            try:
                for item in _listed(kube, kind, selector):
                    meta = item["metadata"]
                    name = f"{kind.plural}/{meta['name']}"
                    if kind == CRDS and (user := _stranger_using(kube, run, item)):
                        spared.append(f"{name} stays, or someone else's {user} would go with it")
                        continue
                    waiting.append(f"{name} is still there")
                    if not meta.get("deletionTimestamp"):
                        kube.delete(kind, meta.get("namespace"), meta["name"], uid=meta["uid"])
            except KubeError as error:
                waiting.append(f"{kind.plural}: {error}")
        return not waiting

    poll(all_gone, GONE_TIMEOUT_S, 0.5)
    return [*waiting, *spared]


def _listed(kube: BlockingKube, kind: Kind, selector: str = "") -> list[Object]:
    try:
        return kube.list(kind, None, selector)
    except KubeError as error:
        if error.status == 404:  # its CRD has gone
            return []
        raise


def _stranger_using(kube: BlockingKube, run: str, crd: Object) -> str | None:
    spec = crd["spec"]
    version = next((each["name"] for each in spec["versions"] if each["served"]), None)
    kind = Kind(f"{spec['group']}/{version}", spec["names"]["plural"])
    for item in _listed(kube, kind) if version else []:
        meta = item["metadata"]
        if run_of(item) == run or meta.get("deletionTimestamp"):
            continue
        home = kube.get(NAMESPACES, None, meta["namespace"]) if "namespace" in meta else item
        if home and run_of(home) != run:
            return "/".join(filter(None, (meta.get("namespace"), meta["name"])))
    return None
