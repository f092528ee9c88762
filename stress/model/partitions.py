"""Whom a partition cuts off, and for how long after it is healed."""

from math import inf

from stress.model.faults import FaultSpan
from stress.model.history import History, quorum
from stress.model.record import sent_in
from stress.model.time import Span
from stress.record.events import Op

# Linux sends a lost packet again after this long, and doubles the wait each time, up to a limit.
FIRST_RESEND_S, LONGEST_RESEND_S = 0.2, 120.0


def left_outside(history: History, fault: FaultSpan) -> list[str]:
    """The members that a partition does not name, if their side has no quorum."""
    if fault.effects.members != "isolates" or not fault.pods:
        return []
    voters = [voter.pod for voter in history.voters_at(fault.start)]
    if sum(pod not in fault.pods for pod in voters) >= quorum(len(voters)):
        return []
    members = (member.pod for each in history.members.during(*fault.span) for member in each)
    return [pod for pod in dict.fromkeys(members) if pod and pod not in fault.pods]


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
