"""Times with no acknowledged write, each against the budget for what was going on."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

from stress.checks.allowances import allowances
from stress.checks.failed_writes import most_writes_succeed
from stress.checks.history import History, history_of
from stress.checks.operations import operations
from stress.checks.record import Record
from stress.checks.recovery import free_to_recover_at
from stress.checks.results import (
    Results,
    failed_unless,
    for_each_cluster,
    inconclusive,
    passed,
)
from stress.checks.stalls import stall_evidence
from stress.checks.timeline import Span, covered_s
from stress.record.events import Verdict


@dataclass(frozen=True, slots=True, kw_only=True)
class Gap:
    start: float
    end: float
    budget_ms: float
    reason: str  # for the budget
    step: str | None
    verdict: Verdict
    stall: str | None = None  # the evidence that made it inconclusive

    @property
    def ms(self) -> float:
        return (self.end - self.start) * 1000


def gap_spans(record: Record, cluster: str, at_least_s: float = 0.0) -> list[Span]:
    pairs = _between_acks(record, cluster)
    return [Span(start, end) for start, end in pairs if end - start >= at_least_s]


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


def write_gaps(record: Record, cluster: str, at_least_ms: float = 0.0) -> list[Gap]:
    """Every time between two acknowledgements, in order. Most are a few tens of milliseconds."""
    history = history_of(record, cluster)
    return [_judged(history, span) for span in gap_spans(record, cluster, at_least_ms / 1000)]


def _judged(history: History, span: Span) -> Gap:
    record = history.record
    budget_s, reason = _budget(history, span)
    excess_s = round(span.end - span.start - budget_s, 6)
    stall = stall_evidence(record, span, excess_s) if excess_s > 0 else None
    return Gap(
        start=span.start,
        end=span.end,
        budget_ms=budget_s * 1000,
        reason=reason,
        step=record.step_at((span.start + span.end) / 2) or record.step_at(span.start),
        verdict="pass" if excess_s <= 0 else "inconclusive" if stall else "fail",
        stall=stall,
    )


def _budget(history: History, gap: Span) -> tuple[float, str]:
    limits = history.record.begin
    timeout = max(history.election_timeouts_s(gap))
    apply = [a for a in allowances(history.record, history.cluster) if a.span.overlaps(gap)]
    denied = [each.span for each in apply if each.kind == "no quorum"]
    imposed = [Span(start, min(end, free_to_recover_at(history, start))) for start, end in denied]
    budgets = {
        "hand-over": (limits.planned_gap_timeouts + 1) * timeout,
        "election": limits.leader_loss_gap_timeouts * timeout,
        "no quorum": covered_s(gap, imposed) + limits.recovery_s,
    }
    planned = (limits.planned_gap_timeouts * timeout, "no fault took the leader or quorum")
    return max([planned, *((budgets[each.kind], each.reason) for each in apply)])


@for_each_cluster
def write_gap(record: Record, cluster: str) -> Results:
    longest = longest_gap_s(record, cluster)
    if longest is None:
        yield inconclusive("there was no load")
        return
    history = history_of(record, cluster)
    timers = history.election_timeouts_s(Span(0.0, record.duration))
    least_budget_s = min(timers) * record.begin.planned_gap_timeouts
    gaps = write_gaps(record, cluster, min(longest, least_budget_s) * 1000 - 1e-3)
    ops = operations(record, cluster)
    for gap in gaps:
        if gap.verdict == "pass":
            continue
        what = (
            f"no write was acknowledged for {gap.ms:,.0f} ms; "
            f"the budget was {gap.budget_ms:,.0f} ms ({gap.reason})"
        )
        result = failed_unless(gap.stall or ops.doubt, what, gap.start)
        result.step = gap.step
        yield result
    yield from most_writes_succeed(history, gap_spans(record, cluster, least_budget_s))
    if not ops.acked:
        yield inconclusive("no write was acknowledged")
    worst = max(gaps, key=lambda gap: gap.ms)
    yield passed(f"the longest gap was {worst.ms:,.0f} ms, of {worst.budget_ms:,.0f} ms allowed")
