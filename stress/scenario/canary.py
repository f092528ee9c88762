"""Asks whether Kubernetes itself works, before an operator is blamed for a stuck cluster."""

import secrets
from collections.abc import Collection

from stress.clients.kube import PODS, KubeError, Object
from stress.cluster.existing.pods import UNPRIVILEGED
from stress.observer.objects import dig, has_finished
from stress.record.events import Canary
from stress.scenario.context import ScenarioContext
from stress.waiting import poll

TIMEOUT_S = 30.0

_NO_DNS = 53
_LOOK_UP = f"""
import socket, sys, time
for _ in range(5):
    try:
        socket.getaddrinfo("kubernetes.default.svc", 443)
        sys.exit()
    except OSError:
        time.sleep(1)
sys.exit({_NO_DNS})
"""


def send(context: ScenarioContext, nodes: Collection[str]) -> Canary | None:
    """Run a pod that looks up a name on each of `nodes`, or with none, on any node.

    None if the API server refuses the pod, which says nothing of what it does for others.
    """
    names: list[str] = []
    pods: list[Object] = []

    def all_finished() -> bool:
        found = (context.kube.get(PODS, context.namespace, name) for name in names)
        pods[:] = filter(None, found)
        return all(map(has_finished, pods))

    try:
        for node in sorted(nodes) or [""]:
            pod = context.kube.create(
                PODS, context.namespace, _pod(context.testbed.python_image, node)
            )
            names.append(pod["metadata"]["name"])
        poll(all_finished, TIMEOUT_S, 0.25)
    except KubeError as error:
        if 400 <= error.status < 500:
            return None
        return Canary(trouble=f"the API server failed: {error}")
    if len(pods) < len(names):  # someone deleted one
        return None
    return Canary(trouble=next(filter(None, map(_trouble, pods)), ""))


def _pod(image: str, node: str) -> Object:
    container = {
        "name": "canary",
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["python3", "-I", "-S", "-c", _LOOK_UP],
        "securityContext": UNPRIVILEGED,
    }
    spec: Object = {
        "containers": [container],
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "dnsConfig": {"options": [{"name": "timeout", "value": "1"}]},
        "tolerations": [{"operator": "Exists"}],  # a scenario may have cordoned the node
    }
    if node:  # not by `nodeName`, which would leave the scheduler out
        term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        spec["affinity"] = {"nodeAffinity": required}
    return {"metadata": {"name": f"canary-{secrets.token_hex(3)}"}, "spec": spec}


def _trouble(pod: Object) -> str:
    if dig(pod, "status.phase") == "Succeeded":
        return ""
    node = dig(pod, "spec.nodeName")
    if not node:
        said = [each.get("message") for each in dig(pod, "status.conditions") or []]
        why = next(filter(None, said), "the scheduler said nothing")
        return f"a plain pod got no node in {TIMEOUT_S:g} s ({why})"
    status: Object = next(iter(dig(pod, "status.containerStatuses") or []), {})
    if dig(status, "state.terminated.exitCode") == _NO_DNS:
        return f"a plain pod on {node} could not look up a Service's name"
    why = dig(status, "state.waiting.reason") or dig(status, "state.terminated.reason")
    return f"a plain pod did not run on {node} ({why or dig(pod, 'status.phase')})"
