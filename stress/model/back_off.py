"""When the operator may rightly be waiting, after calls that the harness made fail."""

from bisect import bisect_left
from itertools import groupby, pairwise
from math import inf

from stress.model.faults import fault_spans
from stress.model.record import Record, once_per_record
from stress.model.time import Span, merged
from stress.record.events import ApiCall, Settled

GROWTH = 2  # of the wait, with each failure in a row: client-go's, kube-rs's and most others'


@once_per_record
def back_offs(record: Record) -> list[Span]:
    """After each such failure, twice the longest wait between two since a cluster last settled.

    An operator that has settled a cluster is awake, so that ends the wait.
    """
    failing = {fault.id for fault in fault_spans(record) if fault.effects.calls == "fails"}
    times = sorted(call.end for call in record.of(ApiCall) if call.fault in failing)
    settled = [wait.t for wait in record.of(Settled) if wait.ok] + [inf]
    spans = []
    for end, in_a_row in groupby(times, key=lambda t: settled[bisect_left(settled, t)]):
        longest_s = 0.0
        for earlier, t in pairwise(in_a_row):
            longest_s = max(longest_s, t - earlier)
            spans.append(Span(t, min(end, t + GROWTH * longest_s)))
    return merged(spans)
