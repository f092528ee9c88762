"""Times when something other than the cluster stood still."""

from stress.checks.record import Record
from stress.checks.timeline import Span, covered_s
from stress.record.events import Stall


def stalled_s(record: Record, span: Span) -> float:
    return covered_s(span, (Span(stall.t, stall.end) for stall in record.of(Stall)))


def stall_evidence(record: Record, span: Span, needed_s: float) -> str | None:
    """Describes the stalls in `span`, if together they took at least `needed_s` of it."""
    lost = stalled_s(record, span)
    if lost <= 0 or lost < needed_s:
        return None
    stalls = [stall for stall in record.of(Stall) if span.overlaps(Span(stall.t, stall.end))]
    longest = max(stalls, key=lambda stall: stall.end - stall.t)
    sources = " and the ".join(sorted({stall.source for stall in stalls}))
    detail = f" ({longest.detail})" if longest.detail else ""
    return f"the {sources} stalled for {lost * 1000:,.0f} ms of it, from {longest.t:.2f} s{detail}"
