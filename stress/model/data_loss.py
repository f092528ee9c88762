"""Which members lost their data, by any route that the record shows."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from stress.model.faults import faults_on
from stress.model.history import History, history_of
from stress.model.outages import Outage, member_failures
from stress.model.record import Record, once_per_cluster
from stress.model.stops import member_stops
from stress.record.events import Claims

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
    return [
        *_by_faults(history),
        *_with_their_pods(history),
        *_with_their_claims(history),
        *_unusable(history),
    ]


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
    """Not a pod that the operator deleted of its own accord, to be rid of its member."""
    record, cluster = history.record, history.cluster
    stops = [stop for stop in member_stops(record, cluster) if stop.deleted]
    gone = [
        (stop.pod.name, stop.when.earliest, stop.t)
        for stop in stops
        if stop.cause in (None, "rollout")
    ]
    for outage in member_failures(record, cluster):
        went = any(s.pod.name == outage.pod and outage.span.overlaps(s.when.span) for s in stops)
        if outage.fault.effects.deletes_pod or (went and _ended_in(history, outage)):
            gone.append((outage.pod, outage.span.start, outage.span.start))
    for name, earliest, seen in gone:
        if (member := history.member_at(name, seen)) and not history.has_volume(name):
            yield DataLoss(member.id, earliest, "the deletion of its pod, which had no volume")


def _with_their_claims(history: History) -> Iterator[DataLoss]:
    """A claim that went while a fault held its member, which was then still a member."""
    for before, after in pairwise(history.of(Claims)):
        went = {name for name, uid in before.claims.items() if after.claims.get(name) != uid}
        for outage in member_failures(history.record, history.cluster):
            pod, member = (
                history.pod_at(outage.pod, before.t),
                history.member_at(outage.pod, before.t),
            )
            stayed = member in history.members_at(after.t) and outage.span.holds(after.t)
            if pod and member and stayed and went & set(pod.claims):
                yield DataLoss(member.id, outage.span.start, "the loss of its claim")


def _ended_in(history: History, outage: Outage) -> bool:
    """A pod whose etcd has ended may never start it again."""
    first, *later = history.pods[outage.pod].during(*outage.span) or history.pods[outage.pod].values
    ended = (p.t for p in later if p.uid == first.uid and not p.running and not p.terminating)
    # One that ended because its member had been removed is no reason for that removal.
    return outage.fault.effects.members == "stops" or any(
        history.member_at(outage.pod, t) for t in ended
    )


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
    if any(
        each.pod == name and each.span.holds(until) for each in member_failures(record, cluster)
    ):
        return False
    return any(
        stop.pod.name == name and stop.cause == "rollout" and since <= stop.downtime.end
        for stop in member_stops(record, cluster)
        if stop.t <= until
    )
