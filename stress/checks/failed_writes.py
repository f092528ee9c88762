"""Stretches in which most writes failed, though enough got through to keep each gap short."""

from bisect import bisect_left, bisect_right
from operator import attrgetter

from stress.checks.allowances import allowances
from stress.checks.evidence import MIN_OPS_PER_S
from stress.checks.history import History
from stress.checks.operations import operations
from stress.checks.outages import outages
from stress.checks.results import Results, failed_unless
from stress.checks.stalls import stall_evidence
from stress.checks.timeline import Span, merged

# A planned step may cost one timeout's writes, so it takes several to fill half of this.
WINDOW_TIMEOUTS = 10


def most_writes_succeed(history: History, long_gaps: list[Span]) -> Results:
    """The writes in `long_gaps` are left out, because those have their own verdicts."""
    record = history.record
    window_s = WINDOW_TIMEOUTS * max(history.election_timeouts_s(Span(0.0, history.end)))
    ops, failures = operations(record, history.cluster), _unexcused(history, long_gaps)
    for index, start in enumerate(failures):
        window = Span(start, start + window_s)
        lost = bisect_right(failures, window.end) - index
        acked = bisect_right(ops.ack_times, window.end) - bisect_left(ops.ack_times, start)
        # A window that the load's stop or a fault cut short is held to a whole one's count.
        bearable = max(acked, MIN_OPS_PER_S * window_s / 2)
        if lost <= bearable:
            continue
        what = f"{lost:,} of {lost + acked:,} writes in {window_s:g} s failed, outside any fault"
        # A write that a stall cost counts twice: as one more failure, and one success fewer.
        stall = stall_evidence(record, window, (lost - bearable) / (2 * MIN_OPS_PER_S))
        yield failed_unless(stall or ops.doubt, what, start)
        if not (stall or ops.doubt):
            return


def _unexcused(history: History, long_gaps: list[Span]) -> list[float]:
    """When each write was sent that failed or had no answer, in order."""
    record, cluster = history.record, history.cluster
    ops = operations(record, cluster)
    excused = merged([*long_gaps, *(each.span for each in allowances(record, cluster))])
    away = outages(record, cluster)
    times = []
    for op in (*ops.refused, *ops.unknown):
        under_way = Span(op.t, op.end)
        nearest = bisect_left(excused, op.t, key=attrgetter("end"))
        if nearest < len(excused) and excused[nearest].overlaps(under_way):
            continue
        if not any(each.pod == op.pod and each.span.overlaps(under_way) for each in away):
            times.append(op.t)
    return sorted(times)
