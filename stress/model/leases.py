"""The life of each lease, and the time that etcd had to end it."""

from collections import defaultdict
from dataclasses import dataclass
from math import ceil

from stress.model import lag
from stress.model.excuses import excused
from stress.model.faults import faults_on
from stress.model.gaps import NOTICEABLE_S, gap_spans
from stress.model.history import History
from stress.model.time import Span, without
from stress.record.events import LeaseOp


@dataclass(frozen=True, slots=True)
class LeaseLife:
    grant: LeaseOp
    ttls_s: list[int]  # one for each timer that a leader may have had
    renewals: list[LeaseOp]
    last_seen: float  # when the last request that found it alive was sent
    gone: LeaseOp | None  # the first that did not

    @property
    def promised_until(self) -> float:
        return max(each.t for each in (self.grant, *self.renewals)) + min(self.ttls_s)


def lease_lives(history: History) -> list[LeaseLife]:
    by_lease: dict[int, list[LeaseOp]] = defaultdict(list)
    for op in history.of(LeaseOp):
        by_lease[op.lease].append(op)
    return [
        LeaseLife(
            grant=ops[0],
            ttls_s=_ttls_s(history, ops[0], Span(ops[0].t, ops[-1].end)),
            renewals=[op for op in ops if op.kind == "renew" and op.alive],
            last_seen=max(op.t for op in ops if op.alive),
            gone=next((op for op in ops if not op.alive), None),
        )
        for ops in by_lease.values()
        if ops[0].kind == "grant"
    ]


def _ttls_s(history: History, grant: LeaseOp, life: Span) -> list[int]:
    """Each member raises a short lease to 1.5 of its own election timeouts.

    While new timers roll out, the member that replied may so differ from the leader, who ends it.
    """
    asked_s = grant.asked_s or grant.ttl_s
    timers_s = history.election_timeouts_s(life)
    return [grant.ttl_s, *(max(asked_s, ceil(1.5 * timer_s)) for timer_s in timers_s)]


def unsettled_spans(history: History) -> list[Span]:
    """A new leader gives every lease its whole time again, and only a working one can end it."""
    terms = [when.span for when, _, _ in history.new_terms]
    gaps = gap_spans(history.record, history.cluster, NOTICEABLE_S)
    faults = faults_on(history.record, history.cluster)
    occupied = [fault.span for fault in faults if fault.effects.occupies]
    return [*terms, *gaps, *occupied, *excused(history, "hand-over", "election", "no quorum")]


def overstays(history: History, life: LeaseLife, unsettled: list[Span]) -> list[tuple[Span, float]]:
    """Each calm time that an abandoned lease outlived, and by how much it was too long."""
    alive = Span(life.grant.end, life.last_seen)
    allowed_s = max(life.ttls_s) + max(history.election_timeouts_s(alive)) + lag.EXPIRY_S
    calm = without([alive], unsettled)
    return [(span, span.seconds - allowed_s) for span in calm if span.seconds > allowed_s]
