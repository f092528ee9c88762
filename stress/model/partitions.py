"""Whom a partition cuts off, and for how long after it is healed."""

from collections.abc import Container
from math import inf

from stress.model.faults import FaultSpan
from stress.model.history import History, quorum, voters_among
from stress.model.record import sent_in
from stress.model.time import Span
from stress.record.events import Member, Op

# Linux sends a lost packet again after this long, and doubles the wait each time, up to a limit.
FIRST_RESEND_S, LONGEST_RESEND_S = 0.2, 120.0


def side_has_quorum(
    fault: FaultSpan, pod: str | None, voters: list[Member], away: Container[str] = ()
) -> bool:
    """Whether the pod's side of the partition has one, without those that are away."""
    side = (each for each in voters if (each.pod in fault.pods) == (pod in fault.pods))
    return sum(each.pod not in away for each in side) >= quorum(len(voters))


def cut_off(history: History, fault: FaultSpan) -> list[str]:
    """The members on each side that has no quorum, whichever side the scenario named."""
    if not fault.pods:
        return []
    lists = history.members.during(*fault.span)
    # A partition holds addresses, so a new pod of the same name is on the other side.
    moved = {
        name
        for name in fault.pods
        if name in history.pods
        and len({pod.uid for pod in history.pods[name].during(*fault.span)}) > 1
    }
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
