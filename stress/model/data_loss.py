"""Which members lost their data, by any route that the record shows."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from stress.model.faults import faults_on
from stress.model.history import History, history_of
from stress.model.outages import outages
from stress.model.record import Record, once_per_cluster
from stress.model.stops import member_stops

# How etcd ends when it is told to: on SIGTERM or its removal, or killed.
_ENDED_FROM_OUTSIDE = (None, 0, 137, 143)


@dataclass(frozen=True, slots=True)
class DataLoss:
    member_id: str
    t: float  # the earliest that it may have happened
    how: str


@once_per_cluster
def data_losses(record: Record, cluster: str) -> list[DataLoss]:
    history = history_of(record, cluster)
    return [*_by_faults(history), *_with_their_pods(history), *_unusable(history)]


def _by_faults(history: History) -> Iterator[DataLoss]:
    for fault in faults_on(history.record, history.cluster):
        claim = fault.deleted("persistentvolumeclaims")
        for member in history.members_at(fault.start):
            pods = history.pods[member.pod].values if member.pod in history.pods else []
            if fault.effects.destroys_data and member.pod in fault.pods:
                yield DataLoss(member.id, fault.start, f"the {fault.label}")
            elif any(claim in pod.claims for pod in pods):
                yield DataLoss(member.id, fault.start, f"the deletion of its claim {claim}")


def _with_their_pods(history: History) -> Iterator[DataLoss]:
    for stop in member_stops(history.record, history.cluster):
        name = stop.pod.name
        has_volume = any(pod.claims for pod in history.pods[name].values)
        # A pod that goes because its member does is no reason for that member to go.
        if stop.deleted and not has_volume and stop.cause not in ("removal", "joining"):
            for member in history.members_at(stop.t):
                if member.pod == name:
                    how = "the deletion of its pod, which had no volume"
                    yield DataLoss(member.id, stop.when.earliest, how)


def _unusable(history: History) -> Iterator[DataLoss]:
    """A member that had served, and then only crashed until it was removed, has damaged data."""
    for removal in history.removals:
        member = removal.member
        served = [s.t for s in history.statuses_of(member.pod) if s.id == member.id]
        silences = history.silences.get(member.pod, []) if served else []
        last = next((each for each in silences if each.seen.start >= served[-1]), None)
        if not last or member.pod not in history.pods:
            continue
        since = last.began.earliest
        if _has_crashed(history, member.pod, since, removal.t) and not _was_rolled(
            history, member.pod, since, removal.t
        ):
            yield DataLoss(member.id, since, "damage, after which it only crashed")


def _has_crashed(history: History, name: str, since: float, until: float) -> bool:
    restarts = 0
    for old, new in pairwise(history.pods[name].during(since, until)):
        restarts += max(0, new.restarts - old.restarts)
        is_new_exit = (old.restarts, old.last_exit_code) != (new.restarts, new.last_exit_code)
        if is_new_exit and not new.terminating and new.last_exit_code not in _ENDED_FROM_OUTSIDE:
            return True
    # The first may be the kill that stopped it. A removed member's restarts end with code 0.
    return restarts > 1 and history.pods[name].during(since, until)[-1].last_exit_code != 0


def _was_rolled(history: History, name: str, since: float, until: float) -> bool:
    """A member that crashes on the operator's new settings has lost nothing."""
    record, cluster = history.record, history.cluster
    if any(each.pod == name and each.span.holds(until) for each in outages(record, cluster)):
        return False
    return any(
        stop.pod.name == name and stop.cause == "rollout" and since <= stop.downtime.end
        for stop in member_stops(record, cluster)
        if stop.t <= until
    )
