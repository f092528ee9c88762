"""Looks at a cluster before anything is created in it, and refuses one that would not do."""

from collections.abc import Iterator, Sequence

from stress.clients.blocking import BlockingKube
from stress.clients.kube import NAMESPACES, NODES, Kind, KubeError, Object
from stress.cluster import deploy, tools
from stress.cluster.existing.ownership import CRDS, HOLD_KINDS, run_of
from stress.cluster.existing.removal import command_to_remove
from stress.cluster.kind.storage import DEFAULT_CLASS, STORAGE_CLASSES
from stress.config.kubeconfig import Kubeconfig
from stress.errors import StressError
from stress.targets.target import Target

_REVIEWS = Kind("authorization.k8s.io/v1", "selfsubjectaccessreviews")
_OWNER_VERBS = ("create", "list", "delete")


def require_entry(kube: BlockingKube, kubeconfig: Kubeconfig) -> None:
    try:
        missing = _denied(kube, NAMESPACES, _OWNER_VERBS)
    except KubeError as error:
        raise StressError(
            f"cannot use the context {kubeconfig.context} of {kubeconfig.path}: {error}. "
            "Check that `kubectl get nodes` works with it, and log in again if need be."
        ) from None
    if missing:
        raise _forbidden(missing)


def may_own(kube: BlockingKube, kind: Kind) -> bool:
    """Whether such objects are served, and may be applied and removed."""
    try:
        kube.request("GET", kind.path(), params={"limit": "1"})
    except KubeError as error:
        if error.status in (403, 404):
            return False
        raise
    return not _denied(kube, kind, ("create", "patch", "delete"))


def usable_nodes(kube: BlockingKube) -> list[Object]:
    """Those on which an ordinary pod may land."""
    nodes = list(filter(_takes_pods, kube.list(NODES, None)))
    if not nodes:
        raise StressError("the cluster has no ready node without a taint, so no member could run")
    built_for = f"linux/{tools.architecture()}"
    for node in nodes:
        info = node["status"]["nodeInfo"]
        if (platform := f"{info['operatingSystem']}/{info['architecture']}") != built_for:
            raise StressError(
                f"the node {node['metadata']['name']} is {platform}, and this machine's images are "
                f"for {built_for}. Run from a machine like the nodes, or taint those that differ."
            )
    return nodes


def require_volumes(kube: BlockingKube, target: Target) -> None:
    """Members that wait for a volume for ever would read as the operator's failure."""
    storage = target.resource.storage
    if not storage or "storageclass" in str(storage).lower():
        return
    marks = (each["metadata"].get("annotations") or {} for each in kube.list(STORAGE_CLASSES, None))
    if not any(mark.get(DEFAULT_CLASS) == "true" for mark in marks):
        raise StressError(
            "the cluster has no default StorageClass. Mark one as the default, or name one "
            "under `resource.storage` in a target file."
        )


def require_room(kube: BlockingKube, target: Target, objects: Sequence[Object]) -> None:
    """Nothing of the operator may be there, and all of it must be removable afterwards."""
    places = list(dict.fromkeys(_places(kube, target, objects)))
    found = [
        (kind, item)
        for kind, namespace, name in places
        if (item := kube.get(kind, namespace, name))
    ]
    if found:
        raise StressError(_taken(found, [kind for kind, _, _ in places]))
    kinds = dict.fromkeys(kind for kind, namespace, _ in places if not namespace)
    if missing := [right for kind in kinds for right in _denied(kube, kind, _OWNER_VERBS)]:
        raise _forbidden(missing)


def _places(
    kube: BlockingKube, target: Target, objects: Sequence[Object]
) -> Iterator[tuple[Kind, str | None, str]]:
    resource = target.resource
    yield CRDS, None, f"{resource.plural}.{resource.api_version.partition('/')[0]}"
    for item in deploy.in_order(target, objects):
        if served := deploy.served_kind(kube, item["apiVersion"], item["kind"]):
            kind, namespaced = served
            namespace = item["metadata"].get("namespace") or target.required_operator.namespace
            yield kind, namespace if namespaced else None, item["metadata"]["name"]


def _taken(found: Sequence[tuple[Kind, Object]], kinds: Sequence[Kind]) -> str:
    names = ", ".join(f"{kind.plural}/{item['metadata']['name']}" for kind, item in found)
    runs = {run_of(item) for _, item in found}
    if len(runs) == 1 and (run := runs.pop()):
        return (
            f"the cluster has {names} of the run {run}. Wait for that run to end. If it is "
            f"over, remove what it left with {command_to_remove(run, [*kinds, *HOLD_KINDS])}"
        )
    return (
        f"the cluster already has {names}. The harness never replaces or uses what it did not "
        "install, and has changed nothing. Use a cluster without this operator, or uninstall it."
    )


def _takes_pods(node: Object) -> bool:
    """Kubernetes taints a node that is cordoned or not ready."""
    return all(taint["effect"] == "PreferNoSchedule" for taint in node["spec"].get("taints", []))


def _denied(kube: BlockingKube, kind: Kind, verbs: Sequence[str]) -> list[str]:
    def allowed(verb: str) -> bool:
        group = kind.api_version.rpartition("/")[0]
        asked = {"group": group, "resource": kind.plural, "verb": verb}
        review = kube.create(_REVIEWS, None, {"spec": {"resourceAttributes": asked}})
        return bool(review["status"]["allowed"])

    return [f"{verb} {kind.plural}" for verb in verbs if not allowed(verb)]


def _forbidden(rights: Sequence[str]) -> StressError:
    return StressError(
        f"this context may not {', '.join(rights)}. Choose one that may with --stress-context."
    )
