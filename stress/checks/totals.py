"""Bounds on sums and rates, for what has a bound on one occurrence."""

from collections.abc import Iterator, Sequence

from stress.checks.results import Occurrence, Violation
from stress.model.history import History
from stress.model.time import Span


def worst_stretch(
    items: Sequence[tuple[float, float, float]], spare: float, rate: float
) -> tuple[slice, float] | None:
    """The run of items that is furthest over `spare + rate * its length`, and by how much.

    Items are a start, an end and an amount, in order. None if no run is over.
    """
    worst, first, total = None, 0, 0.0
    for index, (start, end, amount) in enumerate(items):
        if total <= rate * (start - items[first][0]):  # what came before only lowers the excess
            first, total = index, 0.0
        total += amount
        excess = total - spare - rate * (end - items[first][0])
        if excess > 1e-9 and (worst is None or excess > worst[1]):
            worst = slice(first, index + 1), excess
    return worst


def too_much_time(
    history: History,
    what: str,
    parts: Sequence[Occurrence],
    spare_s: float,
    share: float,
    least_s: float = 0.0,
) -> Iterator[Violation]:
    """`what` goes before "for 12 s". The parts are times, in order, and don't overlap.

    However short the scenario, they may take `least_s`.
    """
    if found := worst_stretch([(*each.span, each.amount) for each in parts], spare_s, share):
        run, excess_s = parts[found[0]], found[1]
        yield _in_time(what, run, Span(run[0].span.start, run[-1].span.end), excess_s)
    # The spare time alone would let anything pass in a short scenario.
    if whole := history.in_service:
        allowed_s = max(least_s, max(share, history.record.begin.scenario_share) * whole.seconds)
        if (excess_s := sum(each.amount for each in parts) - allowed_s) > 0:
            yield _in_time(what, parts, whole, excess_s)


def _in_time(what: str, run: Sequence[Occurrence], stretch: Span, excess_s: float) -> Violation:
    total_s = sum(each.amount for each in run)
    detail = (
        f"{what} for {total_s:.1f} s in all, in {stretch.seconds:.1f} s; "
        f"{total_s - excess_s:.1f} s were allowed"
    )
    return Violation(detail, run[0].span.start, tuple(run), excess_s)


def too_many(
    what: str, parts: Sequence[Occurrence], spare: int, per_minute: float
) -> Iterator[Violation]:
    """`what` follows the number. The parts are things that are counted, in order."""
    items = [(each.span.end, each.span.end, each.amount) for each in parts]
    if found := worst_stretch(items, spare, per_minute / 60):
        run, excess = parts[found[0]], found[1]
        total, seconds = sum(each.amount for each in run), run[-1].span.end - run[0].span.end
        detail = f"{total:g} {what} in {seconds:.1f} s; {int(total - excess)} were allowed"
        yield Violation(detail, run[0].span.end, tuple(run), excess)


def as_times(spans: Sequence[Span]) -> list[Occurrence]:
    return [Occurrence(span, span.seconds) for span in spans]
