"""Each healthy voter that the operator stopped or removed, and which others were down then."""

from collections.abc import Iterator
from dataclasses import dataclass

from stress.model import lag
from stress.model.history import History
from stress.model.outages import Outage, gone_at, member_failures, outages
from stress.model.partitions import changed_sides, side_has_quorum
from stress.model.stops import Stop, is_small_rollout, member_stops
from stress.model.time import Span, When
from stress.record.events import Member

# No container is back this soon, so members that fall silent this close were down together.
TOGETHER_S = 0.5


@dataclass(frozen=True, slots=True)
class Remainder:
    """One reading of what a step left."""

    voters: int
    up: int  # at most
    down: frozenset[str]  # the other voters that were certainly down


@dataclass(frozen=True, slots=True)
class TakenVoter:
    t: float
    verb: str
    member: Member
    remainders: list[Remainder]  # one for each member list that there may have been

    @property
    def watched(self) -> Span:
        """The time around the step that shows who was down."""
        return Span(lag.seen_at(self.t).earliest, lag.shown_by(self.t))


def taken_voters(history: History) -> Iterator[TakenVoter]:
    for stop in member_stops(history.record, history.cluster):
        t = stop.when.latest
        if _is_the_operators(history, stop) and (member := history.member_at(stop.pod.name, t)):
            lists = history.possible_voters(When(t, t))
            yield from _if_healthy(history, "stopped", member, When(stop.decided, t), lists)
    for removal in history.removals:
        t = removal.t
        yield from _if_healthy(
            history, "removed", removal.member, When(t, t), history.possible_voters(When(t, t))
        )


def _is_the_operators(history: History, stop: Stop) -> bool:
    """Whether the operator stopped the member, had a choice, and the record shows when."""
    if is_small_rollout(history, stop) or not stop.dated:
        return False
    return stop.cause != "fault" if stop.deleted else stop.cause == "rollout"


def _if_healthy(
    history: History, verb: str, member: Member, step: When, lists: list[list[Member]]
) -> Iterator[TakenVoter]:
    """`step` runs from the operator's decision to when it showed."""
    # A member falls silent as a result of the step, which the record may show first.
    lately = lag.seen_at(step.latest).span
    every = member_failures(history.record, history.cluster)
    struck = any(each.pod == member.pod and each.span.overlaps(lately) for each in every)
    if member.learner or struck or not history.answer_at(member.pod, lately.start):
        return
    remainders = []
    for voters in lists:
        others = [voter.pod for voter in voters if voter.id != member.id]
        down = frozenset(pod for pod in others if _was_certainly_down(history, pod, step))
        remainders.append(Remainder(len(voters), len(others) - len(down), down))
    yield TakenVoter(step.latest, verb, member, remainders)


def _was_certainly_down(history: History, pod: str, step: When) -> bool:
    """For long enough before the step that the operator could know, and after it that we can."""
    decided, t = step
    if any(
        outage.pod == pod and _held_away(history, outage, step)
        for outage in outages(history.record, history.cluster)
    ):
        return True
    # The operator needs no time to learn of a member that it stopped itself.
    own: list[Span] = []
    for stop in member_stops(history.record, history.cluster):
        at = stop.when.latest
        if stop.pod.name == pod and at <= t and _is_the_operators(history, stop):
            own.append(
                Span(at, gone_at(history, pod, stop.born) if stop.deleted else at + TOGETHER_S)
            )
    if own and t <= own[-1].end:
        return True
    return any(
        silence.certain.holds(t)
        and (silence.seen.start + lag.NOTICE_S <= decided or any(map(silence.seen.overlaps, own)))
        for silence in history.silences.get(pod, ())
    )


def _held_away(history: History, outage: Outage, step: When) -> bool:
    fault = outage.fault
    stops = [
        each for each in member_stops(history.record, history.cluster) if fault.start <= each.t
    ]
    # A freeze ends with its process, and a partition with its address.
    if not fault.effects.holds_pods and any(
        stop.pod.name == outage.pod and stop.when.earliest <= step.latest for stop in stops
    ):
        return False
    if outage.pod not in fault.pods and changed_sides(history, fault, step.earliest):
        return False
    known = fault.confirmed is not None and fault.confirmed + lag.NOTICE_S <= step.earliest
    if not known or not fault.effects.lasts or lag.shown_by(step.latest) > fault.end:
        return False
    voters = history.voters_at(fault.start)
    return fault.effects.members != "isolates" or not side_has_quorum(fault, outage.pod, voters)
