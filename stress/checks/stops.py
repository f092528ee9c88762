"""Each deletion of a member's pod and each restart of its container, with what explains it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import inf
from typing import Literal

from stress.checks.history import SKEW_S, History, history_of
from stress.checks.outages import back_at, gone_at, outages
from stress.checks.record import Record, once_per_cluster
from stress.checks.timeline import Span
from stress.record.events import Pod

# The kubelet counts a restart some time after the new container has started.
KUBELET_LAG_S = 10.0

Cause = Literal["fault", "removal", "joining", "rollout"]


@dataclass(slots=True)
class Stop:
    pod: Pod  # as it was when the stop showed
    deleted: bool  # or else its container restarted
    born: float  # when the pod was first seen
    cause: Cause | None = None

    @property
    def t(self) -> float:
        return self.pod.t


def pod_stops(events: Iterable[Pod], *, count_earlier_restarts: bool) -> Iterator[Stop]:
    born: dict[str, float] = {}
    restarts: dict[str, int] = {}
    deleted: set[str] = set()
    latest: dict[str, Pod] = {}
    for pod in events:
        earlier = latest.get(pod.name)
        if earlier and earlier.uid not in deleted and pod.uid not in born:
            # A watch that had to list again shows only the successor.
            deleted.add(earlier.uid)
            vanished = Pod(t=pod.t, cluster=pod.cluster, name=pod.name, uid=earlier.uid, gone=True)
            yield Stop(vanished, True, born[earlier.uid])
        latest[pod.name] = pod
        born.setdefault(pod.uid, pod.t)
        known = restarts.get(pod.uid, 0 if count_earlier_restarts else pod.restarts)
        restarts[pod.uid] = max(known, pod.restarts)
        if pod.uid in deleted:
            continue
        for _ in range(pod.restarts - known):
            yield Stop(pod, False, born[pod.uid])
        if pod.terminating or pod.gone:
            deleted.add(pod.uid)
            yield Stop(pod, True, born[pod.uid])


@once_per_cluster
def member_stops(record: Record, cluster: str) -> list[Stop]:
    history = history_of(record, cluster)
    stops = list(pod_stops(history.of(Pod), count_earlier_restarts=True))
    rolled: set[tuple[str, float]] = set()
    stumbled: set[str] = set()
    for stop in stops:
        if _follows_fault(history, stop):
            stop.cause = "fault"
        elif _follows_removal(history, stop):
            stop.cause = "removal"
        elif _is_joining(history, stop):
            # One false start is allowed. A second is a crash loop.
            if stop.deleted or stop.pod.uid not in stumbled:
                stop.cause = "joining"
            stumbled.add(stop.pod.uid)
        elif turn := next((each for each in _turns(history, stop) if each not in rolled), None):
            rolled.add(turn)
            stop.cause = "rollout"
    return stops


def downtime(history: History, stop: Stop) -> Span:
    """From the earliest that the member may have stopped, until it answered or was removed."""
    name, t = stop.pod.name, stop.t
    if stop.deleted:
        return Span(t - SKEW_S, back_at(history, name, Span(t, gone_at(history, name, t))))
    start, end = restart_silence(history, stop) or (t, t)
    return Span(start - SKEW_S, min(end, history.end))


def is_small_rollout(history: History, stop: Stop) -> bool:
    """Whether a rollout stopped one of at most two voters, which is an outage by design."""
    if stop.cause != "rollout":
        return False
    silence = None if stop.deleted else restart_silence(history, stop)
    return any(
        len(voters) <= 2 and any(voter.pod == stop.pod.name for voter in voters)
        for voters in history.possible_voters_at(
            silence.start if silence else stop.t, stop.pod.name
        )
    )


def restart_silence(history: History, stop: Stop) -> Span | None:
    """A container's restart is counted only once it is over. A quick one may show no silence."""
    lately = Span(stop.t - KUBELET_LAG_S, stop.t + SKEW_S)
    name = stop.pod.name
    faulty = [each.span for each in outages(history.record, history.cluster) if each.pod == name]
    silences = [
        silence
        for silence in history.silences.get(name, ())
        if silence.overlaps(lately) and not any(span.holds(silence.start) for span in faulty)
    ]
    return max(silences, default=None)


def _follows_fault(history: History, stop: Stop) -> bool:
    for outage in outages(history.record, history.cluster):
        if outage.pod != stop.pod.name or stop.t < outage.span.start:
            continue
        if stop.t <= outage.span.end:
            return True
        # Once the member is back, only a late count of an earlier restart is the fault's.
        back = Span(outage.span.end + SKEW_S, stop.t)
        if not stop.deleted and stop.t <= outage.span.end + KUBELET_LAG_S:
            silences = history.silences.get(outage.pod, ())
            if not any(back.holds(silence.start) for silence in silences):
                return True
    return False


def _follows_removal(history: History, stop: Stop) -> bool:
    name = stop.pod.name
    if stop.deleted and history.member_at(name, stop.t) is None:
        return True
    statuses = history.statuses_of(name)
    for removal in history.removals:
        if removal.member.pod != name or removal.t < stop.born:
            continue
        if history.changed_no_sooner_than(removal.t) > stop.t + SKEW_S:
            # Some operators delete the pod first, and remove the member afterwards.
            meanwhile = Span(gone_at(history, name, stop.born), removal.t)
            if stop.deleted and not any(s.answered and meanwhile.holds(s.t) for s in statuses):
                return True
            continue
        successors = (
            s.t for s in statuses if s.t > removal.t and s.id not in ("", removal.member.id)
        )
        if stop.t <= next(successors, inf) + (0 if stop.deleted else KUBELET_LAG_S):
            return True
    return False


def _is_joining(history: History, stop: Stop) -> bool:
    """Whether the container that stopped had never been seen to serve as this member."""
    name = stop.pod.name
    member = history.member_at(name, stop.t)
    statuses = history.statuses_of(name)
    if member is None:
        return True
    first_answer = next((s.t for s in statuses if s.answered and s.id == member.id), inf)
    if stop.t <= first_answer:
        return True
    served = Span(first_answer, stop.t + SKEW_S)
    fell_silent = any(served.holds(silence.start) for silence in history.silences[name])
    return not stop.deleted and not fell_silent and stop.t <= first_answer + KUBELET_LAG_S


def _turns(history: History, stop: Stop) -> Iterator[tuple[str, float]]:
    """A rollout may restart once each pod that it found, or that was made while it ran."""
    for desired in reversed(history.desired.values):
        if desired.rollout and desired.t <= stop.t:
            finished = next((t for t in history.settled_times if t > desired.t), inf)
            if stop.born <= finished:
                yield stop.pod.name, desired.t
