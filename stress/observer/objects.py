"""Kubernetes objects as events."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from stress.clients.kube import Object
from stress.observer.labels import selects
from stress.observer.paths import dig as dig
from stress.observer.protocol import StatusPaths, Watch
from stress.record.events import Budget, Pod, ResourceStatus

# For a target that names no words. Other text means yes.
_NO = re.compile(
    r"false|no|not[ _-]?\w+|un(healthy|ready|known|available|reachable)"
    r"|down|dead|failed|error|pending|follower",
    re.IGNORECASE,
)


def labels_of(item: Object) -> Mapping[str, str]:
    return item["metadata"].get("labels") or {}


def has_finished(pod: Object) -> bool:
    """Such a pod has no cgroup, and the address that it still shows may be another's by now."""
    return dig(pod, "status.phase") in ("Succeeded", "Failed")


def pod_event(pod: Object, cluster: str, container: str = "") -> Pod:
    """Describe `container`, or all containers together if there is none of that name."""
    metadata, status = pod["metadata"], pod.get("status") or {}
    containers = status.get("containerStatuses") or []
    containers = [each for each in containers if each["name"] == container] or containers
    exits = [
        ended
        for each in containers
        if (ended := dig(each, "state.terminated") or dig(each, "lastState.terminated"))
    ]
    last_exit: Object = max(exits, key=lambda ended: ended.get("finishedAt") or "", default={})
    return Pod(
        cluster=cluster,
        name=metadata["name"],
        uid=metadata["uid"],
        ip=status.get("podIP") or "",
        node=dig(pod, "spec.nodeName") or "",
        running=bool(containers) and all(dig(c, "state.running") is not None for c in containers),
        ready=_condition(pod, "Ready") is True,
        restarts=sum(each.get("restartCount", 0) for each in containers),
        last_exit_code=last_exit.get("exitCode"),
        terminating=bool(metadata.get("deletionTimestamp")),
        claims=[
            claim
            for volume in dig(pod, "spec.volumes") or []
            if (claim := dig(volume, "persistentVolumeClaim.claimName"))
        ],
    )


def resource_status(resource: Object, cluster: str, paths: StatusPaths) -> ResourceStatus:
    members = dig(resource, paths.members)

    def ids_where(flag: str, words: Sequence[str] = ()) -> list[str] | None:
        if not isinstance(members, list) or not paths.member_id or not flag:
            return None
        return sorted(
            member_id
            for member in members
            if _means_yes(dig(member, flag), words)
            and (member_id := _member_id(dig(member, paths.member_id)))
        )

    count, ready = dig(resource, paths.member_count), dig(resource, paths.ready_count)
    # Go leaves out a count of 0.
    if ready is None and paths.ready_count and resource.get("status"):
        ready = 0
    return ResourceStatus(
        cluster=cluster,
        member_count=count if type(count) is int else None,
        member_ids=ids_where(paths.member_id),
        healthy_ids=ids_where(paths.member_healthy, paths.healthy_words),
        learner_ids=ids_where(paths.member_learner, paths.learner_words),
        leader_ids=ids_where(paths.member_leader, paths.leader_words),
        ready_count=ready if type(ready) is int else None,
        leader=_member_id(dig(resource, paths.leader)),
        available=_condition(resource, paths.available_condition),
    )


def budget_event(watch: Watch, budgets: Iterable[Object], pods: list[Object]) -> Budget | None:
    """`pods` are the namespace's. None while Kubernetes has yet to work the budget out."""
    members = [labels_of(pod) for pod in pods if watch.labels.items() <= labels_of(pod).items()]
    found = []
    for budget in budgets:
        selector = dig(budget, "spec.selector")
        owners = dig(budget, "metadata.ownerReferences") or []
        owned = any(owner["name"] == watch.cluster for owner in owners)
        if not owned and not any(selects(selector, each) for each in [watch.labels, *members]):
            continue
        keeps = dig(budget, "spec.minAvailable")
        if not isinstance(keeps, int):
            if dig(budget, "status.observedGeneration") != dig(budget, "metadata.generation"):
                return None
            keeps = dig(budget, "status.desiredHealthy") or 0
        names = sorted(p["metadata"]["name"] for p in pods if selects(selector, labels_of(p)))
        found.append(Budget(cluster=watch.cluster, keeps=keeps, pods=names))
    absent = Budget(cluster=watch.cluster, keeps=None)
    return max(found, key=lambda each: (bool(each.pods), each.keeps), default=absent)


def _means_yes(value: Any, words: Sequence[str]) -> bool:
    if words:
        return str(value).casefold() in map(str.casefold, words)
    return bool(value) and not _NO.fullmatch(str(value))


def _condition(item: Object, kind: str) -> bool | None:
    for condition in dig(item, "status.conditions") or []:
        if kind and dig(condition, "type") == kind:
            return {"True": True, "False": False}.get(condition.get("status"))
    return None


def _member_id(value: Any) -> str | None:
    if not value:
        return None
    if isinstance(value, int):
        return f"{value % 2**64:x}"  # Kubernetes has no unsigned integers
    text = str(value)
    return f"{int(text, 16):x}" if re.fullmatch(r"(0x)?[0-9a-fA-F]+", text) else text
