"""Values that change over time, and spans of time."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from operator import attrgetter
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")


class Timeline(Generic[T]):
    """Each value holds from its time until the next one's."""

    def __init__(self, changes: Iterable[tuple[float, T]] = ()) -> None:
        self.changes = list(changes)
        self.times = [t for t, _ in self.changes]
        self.values = [value for _, value in self.changes]

    def at(self, t: float) -> T | None:
        index = bisect_right(self.times, t)
        return self.values[index - 1] if index else None

    def during(self, start: float, end: float) -> list[T]:
        first = max(bisect_right(self.times, start) - 1, 0)
        return self.values[first : bisect_right(self.times, end)]


class Span(NamedTuple):
    start: float
    end: float

    @property
    def seconds(self) -> float:
        return self.end - self.start

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2

    def holds(self, t: float) -> bool:
        return self.start <= t <= self.end

    def overlaps(self, other: "Span") -> bool:
        return self.start <= other.end and other.start <= self.end


class When(NamedTuple):
    """A moment that is known only to lie between two times."""

    earliest: float
    latest: float

    @property
    def span(self) -> Span:
        return Span(self.earliest, self.latest)


def merged(spans: Iterable[Span]) -> list[Span]:
    result: list[Span] = []
    for span in sorted(spans):
        if result and span.start <= result[-1].end:
            result[-1] = Span(result[-1].start, max(result[-1].end, span.end))
        else:
            result.append(span)
    return result


def in_both(these: list[Span], those: list[Span]) -> list[Span]:
    return [
        Span(max(one.start, other.start), min(one.end, other.end))
        for one in these
        for other in those
        if one.overlaps(other)
    ]


def without(spans: Iterable[Span], taken: Iterable[Span]) -> list[Span]:
    """What is left of the spans, with no empty piece."""
    holes, left = merged(taken), []
    for start, end in merged(spans):
        for hole in holes:
            if hole.start < end and start < hole.end:
                left.append(Span(start, hole.start))
                start = hole.end
        left.append(Span(start, end))
    return [span for span in left if span.start < span.end]


def touches(ordered: list[Span], span: Span) -> bool:
    """Whether it overlaps one of these, which must come from `merged`."""
    nearest = bisect_left(ordered, span.start, key=attrgetter("end"))
    return nearest < len(ordered) and ordered[nearest].start <= span.end


def covered_s(within: Span, spans: Iterable[Span]) -> float:
    """How much of `within` the spans cover, counting no moment twice."""
    return sum(
        min(span.end, within.end) - max(span.start, within.start)
        for span in merged(span for span in spans if span.overlaps(within))
    )


def pieces(within: Span, cuts: Iterable[float]) -> list[Span]:
    """`within`, cut at each of the times that fall in it."""
    starts = sorted({within.start, *(t for t in cuts if within.holds(t))})
    return [Span(*ends) for ends in zip(starts, [*starts[1:], within.end], strict=True)]
