"""Has every node pull etcd's image before anything is timed.

A pull would count as the operator's time to healthy. And a node flushes what it has pulled
when a container first ends, which can hold up a member's fsync for a second.
"""

from stress.clients.blocking import BlockingKube
from stress.clients.kube import PODS, KubeError, Object, label_selector
from stress.cluster import deploy
from stress.cluster.existing import ownership, pods, survey
from stress.observer.objects import dig, has_finished
from stress.waiting import poll

_LABEL = {"etcd-stress/role": "warm-up"}


def pull_everywhere(kube: BlockingKube, run: str, image: str) -> str | None:
    """Return what went wrong. That is no error: members may have a pull secret."""
    nodes = [node["metadata"]["name"] for node in survey.usable_nodes(kube)]
    found: list[Object] = []

    def all_over() -> bool:
        found[:] = kube.list(PODS, run, label_selector(_LABEL))
        return all(has_finished(pod) or _pull_error(pod) for pod in found)

    try:
        for index, node in enumerate(nodes):
            kube.create(PODS, run, _pod(run, f"warm-up-{index}", image, node))
    except KubeError as error:
        return str(error)
    poll(all_over, deploy.READY_TIMEOUT_S, 0.25)
    for pod in found:
        kube.delete(PODS, run, pod["metadata"]["name"])
    return trouble_in(found)


def trouble_in(found: list[Object]) -> str | None:
    """A pod that failed has its image, which is all that it was for."""
    for pod in found:
        if not has_finished(pod):
            why = _pull_error(pod) or f"not done in {deploy.READY_TIMEOUT_S} s"
            return f"on {pod['spec']['nodeName']}: {why}"
    return None


def _pull_error(pod: Object) -> str | None:
    for container in dig(pod, "status.containerStatuses") or []:
        waiting = dig(container, "state.waiting") or {}
        if "Image" in waiting.get("reason", ""):
            return str(waiting.get("message") or waiting["reason"])
    return None


def _pod(run: str, name: str, image: str, node: str) -> Object:
    container = {
        "name": "etcd",
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["etcd", "--version"],
        "securityContext": pods.UNPRIVILEGED,
    }
    spec = {
        "nodeName": node,
        "containers": [container],
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,  # etcd would read ETCD_* variables as flags
    }
    pod = pods.manifest("v1", "Pod", name, spec=spec)
    pod["metadata"]["labels"] = _LABEL
    ownership.label(pod, run)
    return pod
