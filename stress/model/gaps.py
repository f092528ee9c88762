"""Times with no acknowledged write, each with the budget for what was going on."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

from stress.model import lag
from stress.model.excuses import excused, excuses_for
from stress.model.history import History, history_of
from stress.model.operations import operations
from stress.model.record import Record
from stress.model.recovery import free_to_recover_at
from stress.model.time import Span, covered_s, touches

# Five of the load's writes. A shorter gap is only a slow request.
NOTICEABLE_S = 0.25


@dataclass(frozen=True, slots=True)
class BudgetedGap:
    span: Span
    budget_s: float
    reason: str  # for the budget
    excused: bool  # whether a fault or a rollout raised it

    @property
    def certain_s(self) -> float:
        """Less the observer's own error."""
        return self.span.seconds - lag.GAP_ERROR_S

    @property
    def excess_s(self) -> float:
        return round(self.certain_s - self.budget_s, 6)


def gap_spans(record: Record, cluster: str, at_least_s: float = 0.0) -> list[Span]:
    pairs = _between_acks(record, cluster)
    return [Span(start, end) for start, end in pairs if end - start >= at_least_s]


def leaderless_spans(history: History, at_least_s: float) -> list[Span]:
    """The gaps. But while writes are refused by design, a linearizable read shows a leader too."""
    record, cluster = history.record, history.cluster
    read_only = excused(history, "refused writes")
    reads = operations(record, cluster).reads if read_only else ()
    signs = sorted(op.end for op in reads if touches(read_only, Span(op.t, op.end)))
    gaps = gap_spans(record, cluster, at_least_s)
    pieces = (Span(*pair) for gap in gaps for pair in pairwise(_with_edges(signs, gap)))
    return [piece for piece in pieces if piece.seconds >= at_least_s]


def longest_gap_s(record: Record, cluster: str) -> float | None:
    return max((end - start for start, end in _between_acks(record, cluster)), default=None)


def _between_acks(record: Record, cluster: str) -> Iterator[tuple[float, float]]:
    acks, loads = operations(record, cluster).ack_times, history_of(record, cluster).loads
    return chain.from_iterable(pairwise(_with_edges(acks, load)) for load in loads)


def _with_edges(acks: list[float], load: Span) -> list[float]:
    return [
        load.start,
        *acks[bisect_left(acks, load.start) : bisect_right(acks, load.end)],
        load.end,
    ]


def budgeted(history: History, gap: Span) -> BudgetedGap:
    """The largest budget that applies holds.

    It is counted in the longest timeout that a member may have, as a rollout mixes old and new.
    """
    limits = history.record.begin
    timeout = max(history.election_timeouts_s(gap))
    offered = excuses_for(history, "hand-over", "election", "no quorum", "refused writes")
    apply = [each for each in offered if each.span.overlaps(gap)]
    denied = [each.span for each in apply if each.allows == "no quorum"]
    imposed = [Span(start, min(end, free_to_recover_at(history, start))) for start, end in denied]
    read_only = [each.span for each in apply if each.allows == "refused writes"]
    budgets = {
        "refused writes": covered_s(gap, read_only) + limits.planned_gap_timeouts * timeout,
        "hand-over": (limits.planned_gap_timeouts + 1) * timeout,
        "election": limits.leader_loss_gap_timeouts * timeout,
        "no quorum": covered_s(gap, imposed) + limits.recovery_s,
    }
    planned = (limits.planned_gap_timeouts * timeout, "no fault took the leader or quorum")
    budget_s, reason = max([planned, *((budgets[each.allows], each.reason) for each in apply)])
    return BudgetedGap(gap, budget_s, reason, excused=bool(apply))
