"""Each deletion of a pod and each restart of its container, with what explains it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from math import inf
from typing import Literal

from stress.model import lag
from stress.model.calls import PODS, changes_by_object, creates, deletes
from stress.model.faults import faults_on
from stress.model.history import History, Silence, history_of
from stress.model.outages import Outage, back_at, gone_at, member_failures
from stress.model.record import Record, once_per_cluster, sent_in
from stress.model.time import Span, When
from stress.record.events import ApiCall, Pod

Cause = Literal["fault", "removal", "joining", "rollout"]


@dataclass(slots=True)
class Stop:
    pod: Pod  # as it was when the stop showed
    deleted: bool  # or else its container restarted
    born: float  # when the pod was first seen
    when: When
    downtime: Span  # from the earliest that it may have stopped, until it answered or was removed
    dated: bool  # a quick restart shows no silence, and only the kubelet's late count tells of it
    cause: Cause | None = None
    call: ApiCall | None = None  # by which the operator did it

    @property
    def t(self) -> float:
        return self.pod.t

    @property
    def decided(self) -> float:
        """When the operator decided on it, if it did."""
        if self.call:
            return self.call.t
        # A restart in place shows only once the kubelet has acted on the operator's edit.
        return self.when.latest if self.deleted else self.when.earliest


def pod_stops(events: Iterable[Pod], *, count_earlier_restarts: bool) -> Iterator[Stop]:
    born: dict[str, float] = {}
    restarts: dict[str, int] = {}
    deleted: set[str] = set()
    latest: dict[str, Pod] = {}

    def stop(pod: Pod, *, is_deletion: bool) -> Stop:
        seen = lag.seen_at(pod.t)
        when = seen if is_deletion else When(pod.t - lag.RESTART_COUNT_S, pod.t)
        return Stop(pod, is_deletion, born[pod.uid], when, seen.span, dated=is_deletion)

    for pod in events:
        earlier = latest.get(pod.name)
        if earlier and earlier.uid not in deleted and pod.uid not in born:
            # A watch that had to list again shows only the successor.
            deleted.add(earlier.uid)
            vanished = Pod(t=pod.t, cluster=pod.cluster, name=pod.name, uid=earlier.uid, gone=True)
            yield stop(vanished, is_deletion=True)
        latest[pod.name] = pod
        born.setdefault(pod.uid, pod.t)
        known = restarts.get(pod.uid, 0 if count_earlier_restarts else pod.restarts)
        restarts[pod.uid] = max(known, pod.restarts)
        if pod.uid in deleted:
            continue
        for _ in range(pod.restarts - known):
            yield stop(pod, is_deletion=False)
        if pod.terminating or pod.gone:
            deleted.add(pod.uid)
            yield stop(pod, is_deletion=True)


def operator_restarts(record: Record) -> list[Stop]:
    """The operator outlives scenarios, so the restarts that it came with are not this one's."""
    end = max(history_of(record, cluster).end for cluster in record.clusters)
    stops = pod_stops(record.of(Pod, ""), count_earlier_restarts=False)
    restarts = [stop for stop in stops if not stop.deleted and stop.t <= end]
    for stop in restarts:
        # The kubelet's back-off may lie between its end and the count.
        states = [p for p in record.of(Pod, "") if p.uid == stop.pod.uid and p.t < stop.t]
        if down := list(takewhile(lambda pod: not pod.running, reversed(states))):
            stop.when = When(lag.seen_at(down[-1].t).earliest, down[-1].t)
    return restarts


@once_per_cluster
def member_stops(record: Record, cluster: str) -> list[Stop]:
    history = history_of(record, cluster)
    stops = list(pod_stops(history.of(Pod), count_earlier_restarts=True))
    rolled: set[tuple[str, float]] = set()
    stumbled: set[str] = set()
    for number, stop in enumerate(stops):
        earlier = [each for each in stops[:number] if each.pod.name == stop.pod.name]
        _date(history, stop, earlier)
        if _follows_fault(history, stop):
            stop.cause = "fault"
        elif _follows_removal(history, stop):
            stop.cause = "removal"
        elif _is_joining(history, stop):
            # One false start is allowed. A second is a crash loop.
            blameless = stop.deleted or _had_no_voter_to_ask(history, stop)
            if blameless or stop.pod.uid not in stumbled:
                stop.cause = "joining"
            if not blameless:
                stumbled.add(stop.pod.uid)
        elif turn := next((each for each in _turns(history, stop) if each not in rolled), None):
            rolled.add(turn)
            stop.cause = "rollout"
            # Outside a rollout, a patch before a restart is as likely to be of a label.
            stop.call = stop.call if stop.deleted else _restarting_call(history, stop, earlier)
    return stops


def is_small_rollout(history: History, stop: Stop) -> bool:
    """Whether a rollout stopped one of at most two voters, which is an outage by design."""
    return stop.cause == "rollout" and any(
        len(voters) <= 2 and any(voter.pod == stop.pod.name for voter in voters)
        for voters in history.possible_voters(stop.when)
    )


def _date(history: History, stop: Stop, earlier: list[Stop]) -> None:
    name, t = stop.pod.name, stop.t
    if stop.deleted:
        back = back_at(history, name, Span(t, gone_at(history, name, t)))
        stop.call = call = _deleting_call(history, stop)
        stop.downtime = Span(min(stop.when.earliest, stop.decided), back)
        if call:
            stop.when = When(call.t, min(call.end, t))
    elif silence := _restart_silence(history, stop, earlier):
        stop.when, stop.dated = silence.began, True
        stop.downtime = Span(silence.began.earliest, min(silence.ended.latest, history.end))


def _changes_of(history: History, stop: Stop) -> list[ApiCall]:
    return changes_by_object(history.record).get((PODS, stop.pod.name), [])


def _deleting_call(history: History, stop: Stop) -> ApiCall | None:
    """Deleting a pod that is already on its way out succeeds too, and does nothing."""
    calls = sent_in(_changes_of(history, stop), Span(stop.born, stop.t))
    call = next(filter(deletes, calls), None)
    if call and any(
        fault.effects.deletes_pod
        and stop.pod.name in fault.pods
        and stop.born <= fault.start <= call.end
        for fault in faults_on(history.record, history.cluster)
    ):
        return None
    return call


def _restarting_call(history: History, stop: Stop, earlier: list[Stop]) -> ApiCall | None:
    """Of several that may have done it, the first, when the operator knew least."""
    since = max(stop.born, stop.when.earliest - lag.IN_PLACE_S, *(s.when.latest for s in earlier))
    content = ""
    for call in _changes_of(history, stop):
        before, content = content, call.content
        edits = call.kind == PODS and not creates(call) and not deletes(call)
        if edits and since <= call.t <= stop.when.latest and not (before and before == content):
            return call
    return None


def _restart_silence(history: History, stop: Stop, earlier: list[Stop]) -> Silence | None:
    """A container's restart is counted only once it is over."""
    lately = Span(stop.when.earliest, lag.shown_by(stop.t))
    name = stop.pod.name
    faulty = [
        each.span for each in member_failures(history.record, history.cluster) if each.pod == name
    ]
    silences = [
        silence
        for silence in history.silences.get(name, ())
        if silence.seen.overlaps(lately)
        and not any(span.holds(silence.seen.start) for span in faulty)
    ]
    # One that is over belongs to the pod's own start, or to an earlier stop, if it can.
    first_answer = next(
        (s.t for s in history.statuses_of(name) if s.answered and s.t >= stop.born), inf
    )
    taken = [each.when for each in earlier]
    silences = [
        silence
        for silence in silences
        if silence.seen.end >= stop.t
        or (silence.seen.start > first_answer and silence.began not in taken)
    ]
    # One that began after the count is more likely to be of the next stop.
    silences = [silence for silence in silences if silence.seen.start <= stop.t] or silences
    return silences[-1] if silences else None


def _follows_fault(history: History, stop: Stop) -> bool:
    name = stop.pod.name
    for outage in member_failures(history.record, history.cluster):
        if outage.pod != name or stop.t < outage.span.start or _came_first(history, stop, outage):
            continue
        if stop.t <= outage.span.end:
            return True
        # Once the member is back, only a late count of an earlier restart is the fault's.
        back = Span(lag.shown_by(outage.span.end), stop.t)
        counted_late = not stop.deleted and stop.t <= outage.span.end + lag.RESTART_COUNT_S
        if counted_late and not any(back.holds(span.start) for span in history.silent_spans(name)):
            return True
    # A claim that is being deleted goes only once its pod has.
    return stop.deleted and any(
        stop.born <= fault.start <= stop.t
        and fault.deleted("persistentvolumeclaims") in stop.pod.claims
        for fault in faults_on(history.record, history.cluster)
    )


def _came_first(history: History, stop: Stop, outage: Outage) -> bool:
    """Whether a stop that showed during a fault is of a call or a silence from before it."""
    does, began = outage.fault.effects, outage.span.start
    if stop.call:
        return stop.when.latest < began
    if stop.deleted or stop.when.latest >= began or does.destroys_data:
        return False
    before = history.pods[stop.pod.name].during(stop.when.latest, began)
    if does.members != "stops" or does.deletes_pod or not all(pod.running for pod in before):
        return True
    # A kill has a restart of its own to show for it. If this is the only one, it is the kill's.
    states = history.pods[stop.pod.name].during(began, outage.span.end + lag.RESTART_COUNT_S)
    return max(pod.restarts for pod in states) - states[0].restarts > 1


def _follows_removal(history: History, stop: Stop) -> bool:
    name = stop.pod.name
    if stop.deleted and history.member_at(name, stop.t) is None:
        return True
    statuses = history.statuses_of(name)
    for removal in history.removals:
        if removal.member.pod != name or removal.t < stop.born:
            continue
        if removal.when.earliest > stop.when.latest:
            # Some operators delete the pod first, and remove the member afterwards.
            meanwhile = Span(gone_at(history, name, stop.born), removal.t)
            if stop.deleted and not any(s.answered and meanwhile.holds(s.t) for s in statuses):
                return True
            continue
        successors = (
            s.t for s in statuses if s.t > removal.t and s.id not in ("", removal.member.id)
        )
        if stop.t <= next(successors, inf) + (0 if stop.deleted else lag.RESTART_COUNT_S):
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
    served = Span(first_answer, lag.shown_by(stop.t))
    fell_silent = any(served.holds(span.start) for span in history.silent_spans(name))
    return not stop.deleted and not fell_silent and stop.t <= first_answer + lag.RESTART_COUNT_S


def _turns(history: History, stop: Stop) -> Iterator[tuple[str, float]]:
    """A rollout may restart once each pod that it found, or that was made while it ran."""
    for edit in reversed(history.desired.values):
        if edit.rollout and history.rollout_of(edit, stop.born).overlaps(stop.when.span):
            yield stop.pod.name, edit.t


def _had_no_voter_to_ask(history: History, stop: Stop) -> bool:
    """A new member gives up when it can't get the member list from a peer."""
    every = member_failures(history.record, history.cluster)
    away = {each.pod for each in every if each.span.overlaps(stop.when.span)}
    others = {voter.pod for voter in history.voters_at(stop.t)} - {stop.pod.name}
    return bool(others) and others <= away
