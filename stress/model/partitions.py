"""Whom a partition cuts off, and for how long after it is healed."""

from collections.abc import Container
from math import inf

from stress.model import lag
from stress.model.faults import FaultSpan
from stress.model.history import History, quorum, voters_among
from stress.model.record import sent_in
from stress.model.time import Span, When
from stress.record.events import Member, Op

# Linux sends a lost packet again after this long, and doubles the wait each time, up to a limit.
FIRST_RESEND_S, LONGEST_RESEND_S = 0.2, 120.0


def side_has_quorum(
    fault: FaultSpan, pod: str | None, voters: list[Member], away: Container[str] = ()
) -> bool:
    """Whether the pod's side of the partition has one, without those that are away."""
    side = (each for each in voters if (each.pod in fault.pods) == (pod in fault.pods))
    return sum(each.pod not in away for each in side) >= quorum(len(voters))


def is_even_split(history: History, fault: FaultSpan) -> bool:
    """Whether it is a partition that left no side a quorum."""
    if fault.effects.members != "isolates" or not fault.pods:
        return False
    lists = history.possible_voters(When(fault.start, lag.shown_by(fault.start)))
    return bool(lists) and not any(
        side_has_quorum(fault, voter.pod, voters) for voters in lists for voter in voters
    )


def changed_sides(history: History, fault: FaultSpan, until: float) -> set[str]:
    """A partition holds addresses, so a new pod of a name that it holds is on the other side."""
    return {
        name
        for name in fault.pods
        if name in history.pods
        and len({pod.uid for pod in history.pods[name].during(fault.start, until)}) > 1
    }


def cut_off(history: History, fault: FaultSpan) -> list[str]:
    """The members on each side that has no quorum, whichever side the scenario named."""
    if not fault.pods:
        return []
    lists = history.members.during(*fault.span)
    moved = changed_sides(history, fault, fault.end)
    throughout = [voters_among(members) for members in lists] or [[]]
    named = [
        pod
        for pod in fault.pods
        if not all(side_has_quorum(fault, pod, voters, moved - {pod}) for voters in throughout)
    ]
    # The rest are judged as it began: an operator that then takes their quorum earns no excuse.
    at_first = history.voters_at(fault.start)
    rest = dict.fromkeys(m.pod for each in lists for m in each if m.pod and m.pod not in fault.pods)
    return [*named, *(pod for pod in rest if not side_has_quorum(fault, pod, at_first))]


def reconnected_at(history: History, fault: FaultSpan, pod: str) -> float:
    """When the member heard from its peers again.

    etcd's connections outlive a partition, and carry nothing until TCP next sends again. That wait
    has grown to at most the partition's length. It counts only as far as requests show it.
    """
    if fault.effects.members != "isolates":
        return fault.end
    latest = fault.end + min(fault.span.seconds + FIRST_RESEND_S, LONGEST_RESEND_S)
    sent = sent_in(history.record.of(Op, history.cluster), Span(fault.start, latest))
    ops = [op for op in sent if op.pod == pod and op.end > fault.end]
    served = min((op.end for op in ops if op.outcome == "ok"), default=inf)
    slow_s = history.record.begin.slow_request_ms / 1000
    held_up = (
        op.end for op in ops if op.t < served and (op.outcome != "ok" or op.end - op.t > slow_s)
    )
    return min(max(held_up, default=fault.end), served, latest)
