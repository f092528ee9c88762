"""Whether the operator ever took away a voter that quorum needed, outage or not."""

from collections.abc import Iterator
from dataclasses import dataclass

from stress.checks.faults import FaultSpan
from stress.checks.history import SKEW_S, History, history_of, quorum
from stress.checks.outages import gone_at, outages
from stress.checks.record import Record
from stress.checks.results import (
    Results,
    count,
    failed_unless,
    for_each_cluster,
    inconclusive,
    listed,
    passed,
)
from stress.checks.stalls import stall_evidence
from stress.checks.stops import Stop, is_small_rollout, member_stops, restart_silence
from stress.checks.timeline import Span
from stress.record.events import Member

# No container is back this soon, so members that fall silent this close were down together.
TOGETHER_S = 0.5


@dataclass(frozen=True, slots=True)
class _Step:
    t: float
    decided: float  # the operator need not have known of anything later
    verb: str
    member: Member
    outcomes: list[list[Member]]  # the voters that there may have been afterwards


@for_each_cluster
def quorum_margin(record: Record, cluster: str) -> Results:
    history = history_of(record, cluster)
    if not history.members.changes or not history.statuses or not history.pods:
        yield inconclusive("members, their pods or their statuses were never seen")
        return
    judged = 0
    for step in (*_stops(history), *_removals(history)):
        t, member = step.t, step.member
        if member.learner or not _was_healthy(history, member, t):
            continue
        judged += 1
        # The list may have changed just before the step, so every reading must lack quorum.
        shortfalls = [_shortfall(history, step, voters) for voters in step.outcomes]
        if all(shortfalls):
            what = f"the operator {step.verb} the healthy voter {member.pod}, {shortfalls[0]}"
            stall = stall_evidence(record, Span(t - SKEW_S, t + SKEW_S), SKEW_S / 2)
            yield failed_unless(stall, what, t)
    yield passed(f"{count(judged, 'healthy voter')} stopped or removed, each with quorum to spare")


def _stopped_at(history: History, stop: Stop) -> float | None:
    """When the operator stopped the member, if it did, had a choice, and the record shows when."""
    if is_small_rollout(history, stop):
        return None
    if stop.deleted:
        return None if stop.cause == "fault" else stop.t
    silence = restart_silence(history, stop) if stop.cause == "rollout" else None
    return silence.start if silence else None


def _stops(history: History) -> Iterator[_Step]:
    for stop in member_stops(history.record, history.cluster):
        t = _stopped_at(history, stop)
        if t is None or (member := history.member_at(stop.pod.name, t)) is None:
            continue
        # A restart in place shows only once the kubelet has acted on the operator's edit.
        decided = t if stop.deleted else t - SKEW_S
        yield _Step(t, decided, "stopped", member, history.possible_voters_at(t, member.pod))


def _removals(history: History) -> Iterator[_Step]:
    for removal in history.removals:
        t = removal.t
        yield _Step(t, t, "removed", removal.member, [history.voters_at(t)])


def _was_healthy(history: History, member: Member, t: float) -> bool:
    """A member falls silent as a result of the step, which the record may show first."""
    lately = Span(t - SKEW_S, t)
    if any(
        outage.pod == member.pod and outage.span.overlaps(lately)
        for outage in outages(history.record, history.cluster)
    ):
        return False
    return history.answer_at(member.pod, lately.start) is not None


def _shortfall(history: History, step: _Step, voters: list[Member]) -> str | None:
    others = [voter for voter in voters if voter.id != step.member.id]
    down = {voter.pod for voter in others if _was_certainly_down(history, voter.pod, step)}
    up, needed = len(others) - len(down), quorum(len(voters))
    if up >= needed:
        return None
    also = f", with {listed(down)} down" if down else ""
    return f"which left {up} of {len(voters)} voters up where {needed} are needed{also}"


def _was_certainly_down(history: History, pod: str, step: _Step) -> bool:
    """For long enough before the step that the operator could know, and after it that we can."""
    t = step.t
    if any(
        outage.pod == pod and _held_away(history, outage.fault, step)
        for outage in outages(history.record, history.cluster)
    ):
        return True
    # The operator needs no time to learn of a member that it stopped itself.
    own: list[Span] = []
    for stop in member_stops(history.record, history.cluster):
        at = _stopped_at(history, stop) if stop.pod.name == pod else None
        if at is not None and at <= t:
            until = gone_at(history, pod, stop.born) if stop.deleted else at + TOGETHER_S
            own.append(Span(at, until))
    if own and t <= own[-1].end:
        return True
    for silence in history.silences.get(pod, ()):
        known = silence.start + SKEW_S <= step.decided or any(map(silence.overlaps, own))
        if known and silence.start <= t and t + SKEW_S <= silence.end:
            return True
    return False


def _held_away(history: History, fault: FaultSpan, step: _Step) -> bool:
    known = fault.confirmed is not None and fault.confirmed + SKEW_S <= step.decided
    if not known or step.t > fault.end - SKEW_S:
        return False
    if fault.kind == "partition":
        voters = history.voters_at(fault.start)
        return sum(voter.pod in fault.pods for voter in voters) < quorum(len(voters))
    return fault.kind in ("pause", "hold_down")
