"""Whether the operator ever took away a voter that quorum needed, outage or not."""

from collections.abc import Iterator

from stress.checks.faults import FaultSpan
from stress.checks.history import SKEW_S, History, history_of, quorum
from stress.checks.outages import gone_at, outages
from stress.checks.record import Record
from stress.checks.results import (
    Results,
    count,
    failed,
    for_each_cluster,
    inconclusive,
    listed,
    passed,
)
from stress.checks.stalls import stall_evidence
from stress.checks.stops import member_stops
from stress.checks.timeline import Span
from stress.record.events import Member


@for_each_cluster
def quorum_margin(record: Record, cluster: str) -> Results:
    history = history_of(record, cluster)
    if not history.members.changes or not history.statuses or not history.pods:
        yield inconclusive("members, their pods or their statuses were never seen")
        return
    judged = 0
    for t, verb, member, outcomes in (*_stops(history), *_removals(history)):
        if member.learner or not _was_healthy(history, member, t):
            continue
        judged += 1
        # The list may have changed just before the step, so every reading must lack quorum.
        shortfalls = [_shortfall(history, member, voters, t) for voters in outcomes]
        if all(shortfalls):
            what = f"the operator {verb} the healthy voter {member.pod}, {shortfalls[0]}"
            stall = stall_evidence(record, Span(t - SKEW_S, t + SKEW_S), SKEW_S / 2)
            yield inconclusive(f"{what}, but {stall}", t) if stall else failed(what, t)
    yield passed(f"{count(judged, 'healthy voter')} stopped or removed, each with quorum to spare")


# When, what was done, to whom, and the voters that there may have been afterwards.
_Step = tuple[float, str, Member, list[list[Member]]]


def _voters(members: list[Member]) -> list[Member]:
    return [member for member in members if not member.learner]


def _stops(history: History) -> Iterator[_Step]:
    for stop in member_stops(history.record, history.cluster):
        member = history.member_at(stop.pod.name, stop.t)
        if not stop.deleted or stop.cause == "fault" or member is None:
            continue
        outcomes = [_voters(each) for each in history.members.during(stop.t, stop.t + SKEW_S)]
        if stop.cause != "rollout" or len(outcomes[0]) > 2:
            yield stop.t, "stopped", member, outcomes


def _removals(history: History) -> Iterator[_Step]:
    for removal in history.removals:
        yield removal.t, "removed", removal.member, [history.voters_at(removal.t)]


def _was_healthy(history: History, member: Member, t: float) -> bool:
    """A member falls silent as a result of the step, which the record may show first."""
    lately = Span(t - SKEW_S, t)
    if any(
        outage.pod == member.pod and outage.span.overlaps(lately)
        for outage in outages(history.record, history.cluster)
    ):
        return False
    return history.answer_at(member.pod, lately.start) is not None


def _shortfall(history: History, taken: Member, voters: list[Member], t: float) -> str | None:
    others = [voter for voter in voters if voter.id != taken.id]
    down = {voter.pod for voter in others if _was_certainly_down(history, voter.pod, t)}
    up, needed = len(others) - len(down), quorum(len(voters))
    if up >= needed:
        return None
    also = f", with {listed(down)} down" if down else ""
    return f"which left {up} of {len(voters)} voters up where {needed} are needed{also}"


def _was_certainly_down(history: History, pod: str, t: float) -> bool:
    """For long enough before `t` that the operator could know, and after it that we can."""
    if any(
        outage.pod == pod and _held_away(history, outage.fault, t)
        for outage in outages(history.record, history.cluster)
    ):
        return True
    own = [
        stop
        for stop in member_stops(history.record, history.cluster)
        if stop.pod.name == pod and stop.deleted and stop.cause != "fault" and stop.t <= t
    ]
    # The operator needs no time to learn of a pod that it deleted itself.
    if own and t <= gone_at(history, pod, own[-1].born):
        return True
    for silence in history.silences.get(pod, ()):
        known = silence.start + SKEW_S <= t or any(
            silence.overlaps(Span(stop.t, gone_at(history, pod, stop.born))) for stop in own
        )
        if known and silence.start <= t and t + SKEW_S <= silence.end:
            return True
    return False


def _held_away(history: History, fault: FaultSpan, t: float) -> bool:
    if fault.confirmed is None or not fault.confirmed + SKEW_S <= t <= fault.end - SKEW_S:
        return False
    if fault.kind == "partition":
        voters = history.voters_at(fault.start)
        return sum(voter.pod in fault.pods for voter in voters) < quorum(len(voters))
    return fault.kind in ("pause", "hold_down")
