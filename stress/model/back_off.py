"""When the operator may rightly be waiting, after calls that the harness made fail."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from math import inf

from stress.model.faults import fault_spans
from stress.model.record import Record, once_per_record
from stress.model.time import Span, merged
from stress.record.events import ApiCall, Members, Settled

# controller-runtime's default: 5 ms, doubled by each failure in a row, up to 1000 s.
FIRST_S, GROWTH, LONGEST_S = 0.005, 2, 1000.0
SAME_PASS_S = 1.0  # a pass that has failed may still write its status


@once_per_record
def back_offs(record: Record) -> list[Span]:
    """An operator that has settled a cluster is awake, so that ends each of them."""
    failing = {fault.id for fault in fault_spans(record) if fault.effects.calls == "fails"}
    failures = sorted(call.end for call in record.of(ApiCall) if call.fault in failing)
    settled = [wait.t for wait in record.of(Settled) if wait.ok]
    spans = [*_by_its_waits(failures, settled), *_by_their_count(record, failures, settled)]
    return merged(Span(start, min(end, _next(settled, start))) for start, end in spans)


def _by_its_waits(failures: list[float], settled: list[float]) -> Iterator[Span]:
    """Whatever its library, it may wait twice as long as it has before."""
    for _, in_a_row in groupby(failures, key=lambda t: _next(settled, t)):
        longest_s = 0.0
        for earlier, t in pairwise(in_a_row):
            longest_s = max(longest_s, t - earlier)
            yield Span(t, t + GROWTH * longest_s)


def _by_their_count(record: Record, failures: list[float], settled: list[float]) -> Iterator[Span]:
    """News cuts a wait short but doubles the next all the same, so the waits may not show it.

    A change of members shows a pass that succeeded, and a write shows that it is awake.
    """
    sizes = [(each.t, len(each.members)) for each in record.of(Members)]
    successes = sorted([*settled, *(t for (_, old), (t, new) in pairwise(sizes) if old != new)])
    writes = [call.t for call in record.of(ApiCall) if call.is_write and not call.outside]
    for _, in_a_row in groupby(failures, key=lambda t: _next(successes, t)):
        wait_s = FIRST_S
        for t in in_a_row:
            yield Span(t, min(t + wait_s, _next(writes, t + SAME_PASS_S)))
            wait_s = min(wait_s * GROWTH, LONGEST_S)


def _next(times: Sequence[float], t: float) -> float:
    index = bisect_left(times, t)
    return times[index] if index < len(times) else inf
