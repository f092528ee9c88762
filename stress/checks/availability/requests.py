"""Whether requests were served, and promptly: writes, reads, and those of each member."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from stress.checks.results import (
    Findings,
    Occurrence,
    Violation,
    count,
    for_each_cluster,
    inconclusive,
    of_kind,
    passed,
)
from stress.checks.totals import worst_stretch
from stress.model.history import history_of
from stress.model.operations import operations
from stress.model.record import Record
from stress.model.requests import is_bad, most_in_one_delay, time_allowed_s, unexcused_requests
from stress.model.time import Span
from stress.record.events import Begin, Op

# Under this many, a share says nothing.
FEWEST = 3


@of_kind("availability")
@for_each_cluster
def requests(record: Record, cluster: str) -> Findings:
    history = history_of(record, cluster)
    ops, limits = unexcused_requests(history), record.begin
    if not operations(record, cluster).all:
        yield inconclusive("no request was recorded")
        return

    # Queues grow faster than the CPU shrinks, so half of a request's time accounts for all of it.
    def as_failure(op: Op) -> Occurrence | None:
        span = Span(op.t, max(op.end, op.t + 0.001))
        return None if op.outcome == "ok" else Occurrence(span, 1, span.seconds / 2)

    def as_slow(op: Op) -> Occurrence | None:
        span, slow_s = Span(op.t, op.end), time_allowed_s(history, op)
        if op.outcome != "ok" or span.seconds <= slow_s:
            return None
        return Occurrence(span, 1, min(span.seconds - slow_s, span.seconds / 2))

    bad = [op for op in ops if is_bad(history, op)]
    least_s = min((time_allowed_s(history, op) for op in bad if op.outcome == "ok"), default=0.0)
    for name, group in _groups(ops).items() if bad else ():
        yield from _too_many(limits, group, as_failure, limits.failed_share, f"{name} failed")
        what = f"{name} took over {least_s * 1000:g} ms"
        yield from _too_many(limits, group, as_slow, limits.slow_share, what)
    yield passed(
        f"{len(bad):,} of {count(len(ops), 'request')} failed or were slow, outside faults and gaps"
    )


def _groups(ops: Sequence[Op]) -> dict[str, list[Op]]:
    groups: dict[str, list[Op]] = defaultdict(list, writes=[], reads=[])
    for op in ops:
        kind = "reads" if op.kind == "get" else "writes"
        groups[kind].append(op)
        groups[f"{kind} on {op.pod or 'no member'}"].append(op)
    return groups


def _too_many(
    limits: Begin, ops: list[Op], as_bad: Callable[[Op], Occurrence | None], share: float, what: str
) -> Iterator[Violation]:
    """Stretches are counted in requests, not in seconds."""
    bad = [(index, each) for index, op in enumerate(ops) if (each := as_bad(op))]
    stretches = [
        (bad, len(ops), len(bad) - max(FEWEST - 1, max(share, limits.scenario_share) * len(ops)))
    ]
    delayed = most_in_one_delay([each.span for i, each in bad if ops[i].outcome == "ok"])
    spare = limits.spare_requests + max(0, delayed - 1)
    if found := worst_stretch([(i, i + 1, 1) for i, _ in bad], spare, share):
        run = bad[found[0]]
        stretches.insert(0, (run, run[-1][0] + 1 - run[0][0], found[1]))
    for run, sent, excess in stretches:
        if excess > 0:
            first = ops[run[0][0]]
            error = f" (the first: {first.error})" if first.error else ""
            detail = (
                f"{len(run):,} of {sent:,} {what}; {int(len(run) - excess):,} were allowed{error}"
            )
            yield Violation(detail, first.t, tuple(each for _, each in run), excess)
