"""Puts the operator under test into the cluster, and waits until it works."""

import contextlib
from collections.abc import Mapping, Sequence

from stress.clients.blocking import BlockingKube
from stress.clients.kube import DEPLOYMENTS, LEASES, PODS, Kind, KubeError, Object, label_selector
from stress.cluster import manifests
from stress.errors import StressError
from stress.record.redaction import learn, redact
from stress.targets.target import Target
from stress.waiting import poll

MANAGER = "etcd-stress"
READY_TIMEOUT_S = 120

_HOPELESS = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "CrashLoopBackOff")
_APPLIED_FIRST = ("Namespace", "CustomResourceDefinition")


def operator_pods(kube: BlockingKube, target: Target) -> list[Object]:
    if not target.operator:
        return []
    return kube.list(PODS, target.operator.namespace, label_selector(target.operator.labels))


def in_order(target: Target, objects: Sequence[Object]) -> list[Object]:
    """The operator's namespace first, even if the manifests leave it out."""
    name = target.required_operator.namespace
    homes = [o for o in objects if (o["kind"], o["metadata"]["name"]) == ("Namespace", name)]
    bare = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
    rest = [item for item in objects if item not in homes]
    return [*(homes or [bare]), *sorted(rest, key=lambda item: item["kind"] not in _APPLIED_FIRST)]


def install(kube: BlockingKube, target: Target, objects: Sequence[Object]) -> None:
    home = target.required_operator.namespace
    for item in in_order(target, objects):
        kind, namespaced = discover(kube, item["apiVersion"], item["kind"])
        where = item["metadata"].get("namespace", home) if namespaced else None
        if item["kind"] != "CustomResourceDefinition":
            learn(item)
        try:
            kube.apply(kind, where, item, MANAGER)
        except KubeError as error:
            name = item["metadata"]["name"]
            why = redact(str(error))
            raise StressError(f"the target's {item['kind']} {name} was refused: {why}") from None
    discover(kube, target.resource.api_version, target.resource.kind)


def reconfigure(
    kube: BlockingKube,
    target: Target,
    installed: Object,
    args: Sequence[str],
    env: Mapping[str, str],
) -> None:
    """Restart the operator with these added to its `installed` Deployment, and wait for it."""
    body = manifests.configured(installed, target, args, env)
    learn(body)
    kube.apply(DEPLOYMENTS, target.required_operator.namespace, body, MANAGER)
    wait_until_working(kube, target)


def scale(kube: BlockingKube, target: Target, replicas: int) -> None:
    """Return when that many replicas run, and one of them works."""
    operator = target.required_operator
    patch = {"spec": {"replicas": replicas}}
    kube.patch(DEPLOYMENTS, operator.namespace, operator.deployment, patch)
    if replicas:
        wait_until_working(kube, target)
    elif not poll(lambda: not operator_pods(kube, target), READY_TIMEOUT_S):
        raise StressError(f"the operator's pod did not end within {READY_TIMEOUT_S} s")


def wait_until_working(kube: BlockingKube, target: Target) -> None:
    operator = target.required_operator
    refusals: list[str] = []

    def working() -> bool:
        deployment = kube.get(DEPLOYMENTS, operator.namespace, operator.deployment)
        if not deployment:
            raise StressError(
                f"there is no Deployment {operator.deployment} in {operator.namespace}"
            )
        status = deployment.get("status", {})
        refusals[:] = [
            f" Its pod was refused: {condition['message']}."
            for condition in status.get("conditions", [])
            if condition["type"] == "ReplicaFailure"
        ]
        if status.get("observedGeneration") != deployment["metadata"]["generation"]:
            return False
        pods = operator_pods(kube, target)
        wanted = deployment["spec"]["replicas"]
        counts = {status.get(key) for key in ("replicas", "updatedReplicas")} | {len(pods)}
        if counts != {wanted} or any(pod["metadata"].get("deletionTimestamp") for pod in pods):
            return False
        for pod in pods:
            raise_if_hopeless(kube, pod)
        leading = free_stale_lease(kube, target, [pod["metadata"]["name"] for pod in pods])
        return leading and all(map(is_ready, pods))

    if not poll(working, READY_TIMEOUT_S):
        raise StressError(
            f"the operator was not ready within {READY_TIMEOUT_S} s.{''.join(refusals)} Check "
            "`operator.labels` and `operator.lease` in the target, or on kind, run again with "
            "--stress-keep to look into it."
        )


def free_stale_lease(kube: BlockingKube, target: Target, live_pods: Sequence[str]) -> bool:
    """Spare a new process the wait for a dead one's Lease. Return whether a live pod leads."""
    operator = target.required_operator
    if not operator.lease:
        return True
    lease = kube.get(LEASES, operator.namespace, operator.lease)
    holder = (lease or {}).get("spec", {}).get("holderIdentity")
    if not (lease and holder):
        return False
    if holder.startswith(tuple(live_pods)):
        return True
    # Released, not deleted: a process that has seen the Lease held would still wait it out.
    # The version keeps us from releasing one that the new process has just taken.
    release = {
        "metadata": {"resourceVersion": lease["metadata"]["resourceVersion"]},
        "spec": {"holderIdentity": ""},
    }
    with contextlib.suppress(KubeError):
        kube.patch(LEASES, operator.namespace, operator.lease, release)
    return False


def is_ready(pod: Object) -> bool:
    conditions = pod.get("status", {}).get("conditions", [])
    return any(c["type"] == "Ready" and c["status"] == "True" for c in conditions)


def raise_if_hopeless(kube: BlockingKube, pod: Object) -> None:
    for container in pod.get("status", {}).get("containerStatuses", []):
        waiting = container["state"].get("waiting", {})
        if (reason := waiting.get("reason")) in _HOPELESS:
            path = PODS.path(pod["metadata"]["namespace"], pod["metadata"]["name"], "log")
            try:
                log = kube.request_text("GET", path, params={"container": container["name"]})
            except KubeError:
                log = ""
            raise StressError(
                f"the image {container['image']} does not start: {reason} "
                f"({waiting.get('message', 'no detail')})\n{redact(log)[-2000:]}"
            )


def served_kind(kube: BlockingKube, api_version: str, name: str) -> tuple[Kind, bool] | None:
    """A kind's path and whether it is namespaced."""
    try:
        resources = kube.request("GET", Kind(api_version, "").path())["resources"]
    except KubeError:
        return None
    found = next((r for r in resources if r["kind"] == name and "/" not in r["name"]), None)
    return (Kind(api_version, found["name"]), found["namespaced"]) if found else None


def discover(kube: BlockingKube, api_version: str, name: str) -> tuple[Kind, bool]:
    """A new CRD takes a moment to be served."""
    served = poll(lambda: served_kind(kube, api_version, name), 15)
    if not served:
        raise StressError(
            f"the cluster serves no {name} in {api_version}. Add its CRD to the target's manifests."
        )
    return served
