"""Marks a scenario's steps and faults in its record, on the observer's clock."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NoReturn, Self

from stress.record.effects import FAULTS, Effects
from stress.record.events import Expectation, Fault, FaultKind, Step
from stress.record.summary import PREMISE
from stress.scenario.link import Link


class Stopped(Exception):
    """The scenario can't go on, and its record already says why."""


@dataclass
class ActiveFault:
    """A fault in force. `heal`, the end of a `with` block or the scenario's end undoes it."""

    link: Link
    event: Fault
    undo: Callable[[], object] = lambda: None
    over: bool = False

    def confirm(self, detail: str = "") -> None:
        self.link.mark(replace(self.event, phase="confirmed", detail=detail))

    def refuse(self, detail: str) -> None:
        self.over = True
        self.link.mark(replace(self.event, phase="refused", detail=detail))

    def heal(self) -> None:
        if not self.over:
            self.over = True
            self.undo()
            self.link.mark(replace(self.event, phase="end", detail=""))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.heal()


class Journal:
    def __init__(self, link: Link) -> None:
        self.link = link
        self._ids = itertools.count(1)
        self._faults: list[ActiveFault] = []

    @contextmanager
    def step(self, name: str, cluster: str = "", effects: Effects | None = None) -> Iterator[None]:
        """`effects` are those of something that the harness itself does to the cluster."""
        begin = Step(id=next(self._ids), phase="begin", name=name, cluster=cluster, effects=effects)
        self.link.mark(begin)
        try:
            yield
        finally:
            self.link.mark(replace(begin, phase="end"))

    def begin_fault(
        self, kind: FaultKind, cluster: str = "", pods: Sequence[str] = (), detail: str = ""
    ) -> ActiveFault:
        event = Fault(
            id=next(self._ids),
            phase="begin",
            kind=kind,
            cluster=cluster,
            pods=list(pods),
            detail=detail,
            effects=FAULTS[kind],
        )
        self.link.mark(event)
        self._faults.append(ActiveFault(self.link, event))
        return self._faults[-1]

    def stop_unproven(self, premise: str) -> NoReturn:
        detail = f"the scenario proves nothing unless {premise}"
        self.link.mark(Expectation(name=PREMISE, verdict="inconclusive", detail=detail))
        raise Stopped

    def heal_all(self) -> None:
        """One fault that won't heal doesn't keep the others in force."""
        if self._faults:
            try:
                self._faults.pop().heal()
            finally:
                self.heal_all()
