"""Times when something other than the cluster stood still, or took its CPU."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise

from stress.checks.record import Record, once_per_record
from stress.checks.timeline import Span, covered_s
from stress.record.events import STALL_S, WAL_FSYNC_PERIOD_S, Disk, Host, Stall, Usage, WalFsync

# A host is crowded when it is this busy, and other processes have this much of the budget.
SATURATED = 0.9
TAKEN_SHARE = 0.5


@once_per_record
def node_samples(record: Record) -> list[Usage]:
    return [each for each in record.of(Usage) if "node" in each.cpu_s]


@once_per_record
def stalls(record: Record) -> list[Stall]:
    return [*record.of(Stall), *crowdings(record)]


@once_per_record
def crowdings(record: Record) -> list[Stall]:
    """A compiler beside the run can starve members, while the observer's weight spares it."""
    budget = record.begin.cpus
    samples = node_samples(record)
    if not budget or not samples:
        return []
    found = []
    for before, after in pairwise(record.of(Host)):
        seconds = after.t - before.t
        if not after.cores or seconds <= 0 or before.t < samples[0].t or after.t > samples[-1].t:
            continue
        busy = (after.busy_s - before.busy_s) / seconds
        others = busy - (_own_cpu_s(samples, after.t) - _own_cpu_s(samples, before.t)) / seconds
        if busy >= SATURATED * after.cores and after.cores - others <= (1 - TAKEN_SHARE) * budget:
            detail = f"other processes took {others:.1f} of its {after.cores} cores"
            found.append(Stall(t=before.t, end=after.t, source="host", detail=detail))
    return found


def _own_cpu_s(samples: Sequence[Usage], t: float) -> float:
    """Of the nodes and the observer, between the two samples around `t`."""
    index = max(1, bisect_left(samples, t, key=lambda sample: sample.t))
    first, second = samples[index - 1], samples[index]
    low, high = (each.cpu_s["node"] + each.cpu_s.get("observer", 0.0) for each in (first, second))
    return low + (high - low) * (t - first.t) / (second.t - first.t) if second.t > first.t else high


def stalled_s(record: Record, span: Span) -> float:
    return covered_s(span, (Span(stall.t, stall.end) for stall in stalls(record)))


def stall_evidence(record: Record, span: Span, needed_s: float) -> str | None:
    """Describes the stalls in `span`, if together they took at least `needed_s` of it."""
    lost = stalled_s(record, span)
    if lost <= 0 or lost < needed_s:
        return _slow_fsync(record, span, needed_s)
    inside = [stall for stall in stalls(record) if span.overlaps(Span(stall.t, stall.end))]
    longest = max(inside, key=lambda stall: stall.end - stall.t)
    sources = " and the ".join(sorted({stall.source for stall in inside}))
    detail = f" ({longest.detail})" if longest.detail else ""
    return f"the {sources} stalled for {lost * 1000:,.0f} ms of it, from {longest.t:.2f} s{detail}"


def _slow_fsync(record: Record, span: Span, needed_s: float) -> str | None:
    """Where the observer can't probe the members' disks, their own histograms must speak.

    Those say roughly how long and roughly when, so the operator gets the benefit of the doubt.
    """
    if record.of(Disk):
        return None
    for each in record.of(WalFsync):
        bucket_ms = each.slowest_under_ms or each.total_ms
        is_stall = bucket_ms / 2 > STALL_S * 1000  # a bucket begins at half its bound
        at_most_ms = min(bucket_ms, each.total_ms)
        window = Span(each.t - WAL_FSYNC_PERIOD_S - 1, each.t)  # a scrape can take a second
        if is_stall and at_most_ms >= needed_s * 1000 and window.overlaps(span):
            return (
                f"the disk of {each.pod} stalled for up to {at_most_ms:,.0f} ms "
                f"in the {WAL_FSYNC_PERIOD_S:g} s before {each.t:.2f} s"
            )
    return None
