"""Marks a scenario's steps and faults in its record, on the observer's clock."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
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
    confirmed: bool = False
    refused: bool = False
    began: float = 0.0  # its id may be older, since a trap takes one when it is set

    def confirm(self, detail: str = "") -> None:
        self.confirmed = True
        self.link.mark(replace(self.event, phase="confirmed", detail=detail))

    def refuse(self, detail: str) -> None:
        self.over = self.refused = True
        self.link.mark(replace(self.event, phase="refused", detail=detail))

    def heal(self) -> None:
        if not self.over:
            self.over = True
            self.undo()
            if not self.refused:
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
        self._first: list[Callable[[], None]] = []

    def new_id(self) -> int:
        return next(self._ids)

    def heal_first(self, heal: Callable[[], None]) -> None:
        """For what begins and ends faults of its own, beside the scenario."""
        self._first.append(heal)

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
        self,
        kind: FaultKind,
        cluster: str = "",
        pods: Sequence[str] = (),
        detail: str = "",
        id: int = 0,
    ) -> ActiveFault:
        event = Fault(
            id=id or self.new_id(),
            phase="begin",
            kind=kind,
            cluster=cluster,
            pods=list(pods),
            detail=detail,
            effects=FAULTS[kind],
        )
        self._faults.append(fault := ActiveFault(self.link, event, began=self.link.mark(event)))
        return fault

    def stop_unproven(self, premise: str) -> NoReturn:
        detail = f"the scenario proves nothing unless {premise}"
        self.link.mark(Expectation(name=PREMISE, verdict="inconclusive", detail=detail))
        raise Stopped

    def heal_all(self) -> None:
        """One fault that won't heal doesn't keep the others in force."""
        with ExitStack() as stack:
            stack.callback(self._heal_faults)
            while self._first:
                stack.callback(self._first.pop())

    def _heal_faults(self) -> None:
        with ExitStack() as stack:  # which takes the latest first
            faults, self._faults = self._faults, []
            for fault in faults:
                stack.callback(fault.heal)
