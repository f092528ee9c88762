"""Keeps one of the operator's writes waiting at the proxy, while a fault is injected."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Self

from stress.observer.protocol import Call, Rule, RuleState
from stress.record.events import FaultKind
from stress.scenario.journal import ActiveFault, Journal

WAIT_S = 5.0


class Trap:
    """It acts beside the scenario. `heal`, or the end of a `with` block, waits for it.

    `missed` is the kind of fault that counts as undelivered if the write never comes.
    """

    def __init__(
        self,
        journal: Journal,
        rule: Rule,
        what: str,
        act: Callable[["Trap", Call], object],
        missed: FaultKind | None,
    ) -> None:
        self.faults: list[ActiveFault] = []
        self.caught_at: float | None = None
        self._journal = journal
        self._rule = self._next = rule
        self._what = what
        self._missed = missed
        self._lock = threading.Lock()
        self._numbers = [journal.link.add_rule(rule)]  # of the rule in force, and its successor
        self._acting_on: int | None = None
        self._over = self._healed = False
        threads = ThreadPoolExecutor(1)
        self._done = threads.submit(self._run, act)
        threads.shutdown(wait=False)
        journal.heal_first(self.heal)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.heal()

    @property
    def is_acting(self) -> bool:
        return self._acting_on is not None

    def begin_fault(self, kind: FaultKind, call: Call, when: str = "at") -> ActiveFault:
        """It has the id with which the proxy marks the call."""
        detail = f"{when} {call.verb} {call.kind} {call.name}".strip()
        self.faults.append(self._journal.begin_fault(kind, detail=detail, id=self._rule.fault))
        return self.faults[-1]

    def set_again(self) -> None:
        """Call it before `let_go`, so that no write slips by."""
        with self._lock:
            if not self._over:
                self._next = replace(self._rule, fault=self._journal.new_id(), skip=0)
                self._numbers.append(self._journal.link.add_rule(self._next))

    def let_go(self, *, drop: bool = False, await_end: bool = False) -> RuleState:
        """With `drop`, the call or its answer is lost."""
        with self._lock:
            number = self._acting_on
            if number is None or number not in self._numbers:
                return RuleState()  # it has gone already, and its successor must stay
            self._numbers.remove(number)
        return self._journal.link.remove_rule(number, drop, await_end)

    def heal(self) -> None:
        self._disarm()
        wait([self._done])
        with self._lock:
            was_healed, self._healed = self._healed, True
        if was_healed:
            return
        self._done.result()
        if self._missed and self.caught_at is None:
            detail = f"the operator never came to `{self._what}`"
            self._journal.begin_fault(self._missed, detail=detail).heal()

    def _disarm(self) -> None:
        with self._lock:
            self._over = True
            waiting = [each for each in self._numbers if each != self._acting_on]
            self._numbers = [each for each in self._numbers if each == self._acting_on]
        for number in waiting:
            self._journal.link.remove_rule(number)

    def _run(self, act: Callable[["Trap", Call], object]) -> None:
        try:
            self._act_on_each(act)
        finally:
            self._disarm()  # after an error, nobody would let the next write go

    def _act_on_each(self, act: Callable[["Trap", Call], object]) -> None:
        link = self._journal.link
        while numbers := self._numbers[:1]:
            call = link.await_rule(numbers[0], WAIT_S).caught
            with self._lock:
                if self._over or not call:
                    continue
                self._acting_on = numbers[0]
            try:
                self.caught_at = link.now()
                act(self, call)
            finally:
                self._end_act()

    def _end_act(self) -> None:
        try:
            self.let_go()
        finally:
            self._acting_on = None
            self._rule = self._next
