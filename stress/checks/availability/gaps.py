"""Whether writes went on: each gap against its budget, and all of them together."""

from dataclasses import dataclass, replace

from stress.checks.blame import weighed
from stress.checks.results import (
    Findings,
    Occurrence,
    Violation,
    for_each_cluster,
    inconclusive,
    of_kind,
    passed,
)
from stress.checks.totals import too_much_time
from stress.model.calls import change_before, title_of
from stress.model.elections import elections
from stress.model.gaps import NOTICEABLE_S, BudgetedGap, budgeted, gap_spans, longest_gap_s
from stress.model.history import History, history_of
from stress.model.machine import machine_of
from stress.model.operations import operations
from stress.model.record import Record
from stress.model.time import Span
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
    last_write: str | None = None  # the operator's, just before it

    @property
    def ms(self) -> float:
        return (self.end - self.start) * 1000


def write_gaps(record: Record, cluster: str, at_least_ms: float = 0.0) -> list[Gap]:
    """Every time between two acknowledgements, in order. Most are a few tens of milliseconds."""
    history, found = history_of(record, cluster), []
    for span in gap_spans(record, cluster, at_least_ms / 1000):
        gap = budgeted(history, span)
        is_over, write = gap.excess_s > 0, _last_write(record, cluster, span)
        found.append(
            Gap(
                start=span.start,
                end=span.end,
                budget_ms=gap.budget_s * 1000,
                reason=gap.reason,
                step=_step_of(record, span),
                verdict=weighed(record, "availability", _over(gap, write)).verdict
                if is_over
                else "pass",
                stall=machine_of(record).took(span, gap.excess_s) if is_over else None,
                last_write=write,
            )
        )
    return found


@of_kind("availability")
@for_each_cluster
def write_gap(record: Record, cluster: str) -> Findings:
    longest = longest_gap_s(record, cluster)
    if longest is None:
        yield inconclusive("there was no load")
        return
    history, ops = history_of(record, cluster), operations(record, cluster)
    timers = history.election_timeouts_s(Span(0.0, record.duration))
    least_s = min(longest, NOTICEABLE_S, min(timers) * record.begin.planned_gap_timeouts)
    gaps = [budgeted(history, span) for span in gap_spans(record, cluster, least_s - 1e-6)]
    for gap in gaps:
        if gap.excess_s > 0:
            over = _over(gap, _last_write(record, cluster, gap.span))
            yield replace(over, doubt=ops.doubt, step=_step_of(record, gap.span))
    # One gap has its own budget, however short the scenario.
    if len(counted := _counted(history, gaps)) > 1:
        spare_s = 2 * max(timers) * record.begin.planned_gap_timeouts
        what = "no write was acknowledged"
        for total in too_much_time(history, what, counted, spare_s, record.begin.gap_share):
            yield replace(total, doubt=ops.doubt)
    if not ops.acked:
        yield inconclusive("no write was acknowledged")
    worst = max(gaps, key=lambda gap: gap.span.seconds)
    yield passed(
        f"the longest gap was {longest * 1000:,.0f} ms, of {worst.budget_s * 1000:,.0f} ms allowed"
    )


def _last_write(record: Record, cluster: str, gap: Span) -> str | None:
    call = change_before(record, cluster, gap)
    return f"the operator's last write was {title_of(call)}, at {call.t:.2f} s" if call else None


def _over(gap: BudgetedGap, write: str | None) -> Violation:
    what = (
        f"no write was acknowledged for {gap.span.seconds * 1000:,.0f} ms; "
        f"the budget was {gap.budget_s * 1000:,.0f} ms ({gap.reason})"
    )
    if write:
        what += f"; {write}"
    return Violation.late(what, gap.span, gap.excess_s)


def _counted(history: History, gaps: list[BudgetedGap]) -> list[Occurrence]:
    """Those within the planned budget, less one for each change of leader that was called for."""
    left = [g for g in gaps if g.span.seconds >= NOTICEABLE_S and not g.excused and g.excess_s <= 0]
    for election in elections(history.record, history.cluster):
        near = [gap for gap in left if gap.span.overlaps(election.lead_up)]
        if near and not election.needless:
            left.remove(max(near, key=lambda gap: gap.span.seconds))
    return [Occurrence(gap.span, gap.certain_s) for gap in left]


def _step_of(record: Record, span: Span) -> str | None:
    return record.step_at(span.middle) or record.step_at(span.start)
