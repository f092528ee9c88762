"""A scenario's events, indexed."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, wraps
from operator import attrgetter
from typing import Any, TypeVar

from stress.model.time import Span, Timeline
from stress.record import FORMAT
from stress.record.events import Begin, Desired, Event, Op, Stall, Step

E = TypeVar("E", bound=Event)
T = TypeVar("T")


class Record:
    def __init__(self, events: Iterable[Event]) -> None:
        self._by_type: dict[type[Event], list[Any]] = defaultdict(list)
        self._by_cluster: dict[type[Event], dict[str, list[Any]]] = {}
        self._derived: dict[tuple[object, ...], Any] = {}
        for event in events:
            self._by_type[type(event)].append(event)
        for of_type in self._by_type.values():
            of_type.sort(key=attrgetter("t"))

    def of(self, kind: type[E], cluster: str | None = None) -> Sequence[E]:
        """The events of one type in order of `t`: all, or those of one cluster."""
        events = self._by_type.get(kind, [])
        if cluster is None:
            return events
        if kind not in self._by_cluster:
            self._by_cluster[kind] = index = defaultdict(list)
            for event in events:
                index[getattr(event, "cluster", "")].append(event)
        return self._by_cluster[kind].get(cluster, [])

    @cached_property
    def clusters(self) -> list[str]:
        """The clusters that the scenario declared, which are the ones judged."""
        return list(dict.fromkeys(desired.cluster for desired in self.of(Desired)))

    @cached_property
    def begin(self) -> Begin:
        """The scenario's settings. A record without them has the defaults, and fails `evidence`."""
        default = Begin(format=FORMAT, scenario="", started=0.0, cpus=0.0, seed=0)
        return next(iter(self.of(Begin)), default)

    @cached_property
    def duration(self) -> float:
        ends: list[float] = [events[-1].t for events in self._by_type.values()]
        ends += [stall.end for stall in self.of(Stall)]
        ends.append(max(map(attrgetter("end"), self.of(Op)), default=0.0))
        return max(ends)

    def step_at(self, t: float) -> str | None:
        """The name of the innermost step under way."""
        return self._steps.at(t)

    @cached_property
    def _steps(self) -> Timeline[str | None]:
        under_way: dict[int, str] = {}
        changes: list[tuple[float, str | None]] = []
        for step in self.of(Step):
            if step.phase == "begin":
                under_way[step.id] = step.name
            else:
                under_way.pop(step.id, None)
            changes.append((step.t, next(reversed(under_way.values()), None)))
        return Timeline(changes)


def once_per_record(derive: Callable[[Record], T]) -> Callable[[Record], T]:
    """Keeps with the record what several checks derive from it."""
    return wraps(derive)(lambda record: _remembered(derive, record))


def once_per_cluster(derive: Callable[[Record, str], T]) -> Callable[[Record, str], T]:
    return wraps(derive)(lambda record, cluster: _remembered(derive, record, cluster))


def _remembered(derive: Callable[..., T], record: Record, *arguments: str) -> T:
    key = (derive, *arguments)
    if key not in record._derived:
        record._derived[key] = derive(record, *arguments)
    value: T = record._derived[key]
    return value


def sent_in(events: Sequence[E], span: Span) -> Sequence[E]:
    """Of events in order of `t`."""
    t = attrgetter("t")
    return events[bisect_left(events, span.start, key=t) : bisect_right(events, span.end, key=t)]
