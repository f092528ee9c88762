"""Asks whether the testbed can run a member at all, before an operator is blamed for one."""

import re
import secrets
from collections.abc import Sequence

from stress.clients.kube import CLAIMS, PODS, KubeError, Object
from stress.cluster.existing.pods import UNPRIVILEGED
from stress.cluster.existing.testbed import ExistingTestbed
from stress.observer.objects import dig, has_finished, pod_event
from stress.record.events import Canary
from stress.scenario.context import ScenarioContext
from stress.scenario.deadline import Deadline
from stress.scenario.diagnosis import schedulers_word
from stress.scenario.resource import Resource

TIMEOUT_S = 30.0
EXISTING_TIMEOUT_S = 120.0  # a cloud takes its time to make and attach a volume

_NO_DNS, _NO_VOLUME = 53, 54
_SCRIPT = f"""
import os, socket, sys, time
try:
    for folder in sys.argv[1:]:
        with open(folder + "/canary", "wb", buffering=0) as file:
            file.write(bytes(1 << 20))
            os.fsync(file.fileno())
except OSError as error:
    print(f"as user {{os.getuid()}}: {{error.strerror}}")
    sys.exit({_NO_VOLUME})
for _ in range(5):
    try:
        socket.getaddrinfo("kubernetes.default.svc", 443)
        sys.exit()
    except OSError:
        time.sleep(1)
sys.exit({_NO_DNS})
"""
_WAITS_FOR_A_VOLUME = re.compile("unbound immediate PersistentVolumeClaims|non-existent pv")
_CLAIM_KEYS = ("accessModes", "resources", "storageClassName")


def send(
    context: ScenarioContext, clusters: Sequence[str], cordoned: bool = False
) -> Canary | None:
    """Run a pod like these clusters' members on each of their nodes, or with none, on any node.

    None if the API server refuses the pod, which says nothing of what it does for others. If
    the scenario has `cordoned` a node, a lack of room is part of the test.
    """
    try:
        members = [pod for name in clusters for pod in Resource(context, name).pods()]
        if not cordoned and (trouble := next(filter(None, map(no_room_for, members)), None)):
            return Canary(trouble=trouble)
        if stranded := next((pod for pod in members if is_stranded(context, pod)), None):
            name = stranded["metadata"]["name"]
            return Canary(trouble=f"the scheduler has not seen that the claims of {name} are bound")
        # A member with no node waits for its claim, and the canary's own shows if claims work.
        by_node = {dig(pod, "spec.nodeName") or "": pod for pod in members} or {"": {}}
        pods = _run(context, by_node, with_resources=True)
        if any(map(_fell_to_its_resources, pods)):
            pods = _run(context, by_node, with_resources=False)
    except KubeError as error:
        if 400 <= error.status < 500:
            return None
        return Canary(trouble=f"the API server failed: {error}")
    return Canary(trouble=next(filter(None, map(_trouble, pods)), "")) if pods else None


def no_room_for(member: Object) -> str | None:
    """A pod whose claim is absent, going or unbound may be the operator's mistake."""
    conditions = dig(member, "status.conditions") or []
    said = schedulers_word(member) or ""
    if not any(each.get("reason") == "Unschedulable" for each in conditions):
        return None
    if not said or "persistentvolume" in said.lower() or "non-existent pv" in said:
        return None
    return f"the testbed has no node for {member['metadata']['name']}: {said}"


def is_stranded(context: ScenarioContext, member: Object) -> bool:
    """The scheduler can miss a binding for five minutes (kubernetes/kubernetes#93552)."""
    if not _WAITS_FOR_A_VOLUME.search(schedulers_word(member) or ""):
        return False
    names = pod_event(member, "").claims
    claims = (context.kube.get(CLAIMS, context.namespace, name) for name in names)
    return all(
        dig(claim, "status.phase") == "Bound" and not dig(claim, "metadata.deletionTimestamp")
        for claim in claims
    )


def _run(
    context: ScenarioContext, by_node: dict[str, Object], with_resources: bool
) -> list[Object]:
    """The canaries as they ended. Empty if someone deleted one."""
    kube, namespace, names = context.kube, context.namespace, []
    for node, member in sorted(by_node.items()):
        names.append(name := f"canary-{secrets.token_hex(3)}")
        claims = pod_event(member, "").claims if member else []
        claim = kube.get(CLAIMS, namespace, claims[0]) if claims else None
        if claim:
            asked = {key: claim["spec"][key] for key in _CLAIM_KEYS if key in claim["spec"]}
            kube.create(CLAIMS, namespace, {"metadata": {"name": name}, "spec": asked})
        spec = like(
            member,
            context.target.members.container,
            context.testbed.python_image,
            name if claim else "",
        )
        if not with_resources:
            del spec["containers"][0]["resources"]
        kube.create(PODS, namespace, {"metadata": {"name": name}, "spec": spec | _on(node)})
    pods: list[Object] = []

    def all_over() -> bool:
        pods[:] = filter(None, (kube.get(PODS, namespace, name) for name in names))
        return all(has_finished(pod) or _fell_to_its_resources(pod) for pod in pods)

    is_ours = not isinstance(context.testbed, ExistingTestbed)
    Deadline(context, TIMEOUT_S if is_ours else EXISTING_TIMEOUT_S).poll(all_over, 0.25)
    return pods if len(pods) == len(names) else []


def like(member: Object, container_name: str, image: str, claim: str) -> Object:
    """The spec of a pod with the member's resources and user, which writes to `claim`, if any."""
    original = _named(dig(member, "spec.containers"), container_name)
    status = _named(dig(member, "status.containerStatuses"), container_name)
    of_pod = dig(member, "spec.securityContext") or {}
    security = dict(original.get("securityContext") or {}) if member else dict(UNPRIVILEGED)
    if "runAsUser" not in of_pod | security:  # the member's image chose its user
        if (user := dig(status, "user.linux.uid")) is not None:
            security["runAsUser"] = user
        elif (of_pod | security).get("runAsNonRoot"):
            security["runAsUser"] = UNPRIVILEGED["runAsUser"]
    # An init container may hand the volume to the member's user, and the canary has none.
    user = (of_pod | security).get("runAsUser")
    writes = claim and not (user and dig(member, "spec.initContainers"))
    container = {
        "name": "canary",
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["python3", "-I", "-S", "-c", _SCRIPT, *(["/volume"] if writes else [])],
        "resources": original.get("resources") or {},
        "securityContext": security,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [{"name": "data", "mountPath": "/volume"}] if claim else [],
    }
    return {
        "containers": [container],
        "securityContext": of_pod,
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]
        if claim
        else [],
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "dnsConfig": {"options": [{"name": "timeout", "value": "1"}]},
        "tolerations": [{"operator": "Exists"}],  # a scenario may have cordoned the node
    }


def _fell_to_its_resources(pod: Object) -> bool:
    """There need be no room for one pod more, and a memory limit is the operator's choice."""
    ends = (
        dig(each, "state.terminated.reason") for each in dig(pod, "status.containerStatuses") or []
    )
    return "Insufficient" in (schedulers_word(pod) or "") or "OOMKilled" in ends


def _named(items: list[Object] | None, name: str) -> Object:
    return next((each for each in items or [] if each["name"] == name), {})


def _on(node: str) -> Object:
    """Not by `nodeName`, which would leave the scheduler out."""
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    return {"affinity": {"nodeAffinity": required}} if node else {}


def _trouble(pod: Object) -> str:
    if dig(pod, "status.phase") == "Succeeded":
        return ""
    if said := schedulers_word(pod):
        lacks = "volume" if "persistentvolume" in said.lower() else "node"
        return f"the testbed gave a pod like a member no {lacks} ({said})"
    node = pod["spec"]["nodeName"]
    status: Object = next(iter(dig(pod, "status.containerStatuses") or []), {})
    ended = dig(status, "state.terminated") or {}
    if ended.get("exitCode") == _NO_DNS:
        return f"a pod like a member, on {node}, could not look up a Service's name"
    if ended.get("exitCode") == _NO_VOLUME:
        return (
            f"the testbed's volumes cannot be written on {node}, {ended.get('message', '').strip()}"
        )
    why = dig(status, "state.waiting.reason") or ended.get("reason")
    return f"a pod like a member did not run on {node} ({why or dig(pod, 'status.phase')})"
