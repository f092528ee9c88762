"""Takes one cluster through some operations, with faults at the operator's writes."""

import threading
import time
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from stress.cluster import deploy
from stress.config.userfile import suggest
from stress.errors import StressError
from stress.record.events import ApiCall
from stress.record.names import shape_of
from stress.scenario import ActiveFault, Scenario, Trap, inventory
from stress.scenario.api import Version
from stress.scenario.state import Differences, State, differences
from stress.sweep.faults import BLIND_S, KINDS, OLDER_VIEW
from stress.sweep.operations import OPERATIONS, Subject

END_STATE = "end-state"
QUIET_S = 1.0  # with no write, after which an operation is taken to be over
LONGEST_TAIL_S = 10.0  # of an operator that never stops writing
LONGEST_LAG_S = 15.0
LOOK_EVERY_S = 0.25


class Fault(NamedTuple):
    kind: str
    write: str = ""  # empty, or `watch KIND`: at the operation's start
    nth: int = 1

    @property
    def is_at_a_write(self) -> bool:
        return bool(self.write) and not self.write.startswith("watch ")

    def __str__(self) -> str:
        if not self.is_at_a_write:
            return f"{self.kind} at the start" + f" ({self.write})" * bool(self.write)
        return f"{self.kind} at {self.write}" + f" (number {self.nth})" * (self.nth > 1)


@dataclass
class Attempt:
    operation: str
    fault: Fault
    injected: list[ActiveFault] = field(default_factory=list)
    during: str = ""  # the operation in which it was injected, if that is a later one

    @property
    def is_delivered(self) -> bool:
        return any(each.confirmed for each in self.injected)

    @property
    def had_no_effect(self) -> bool:
        return bool(self.injected) and all(each.refused for each in self.injected)


@dataclass
class Leg:
    operation: str
    start: float
    seconds: float = 0.0
    writes: list[str] = field(default_factory=list)
    state: State | None = None  # None if it did not come to an end
    idle: list[int] = field(default_factory=list)  # the indexes of the writes that changed nothing


class Tour:
    def __init__(self, etcd: Scenario, awaits_status: bool = True) -> None:
        """A status that is known to stay wrong is not worth the wait after each operation."""
        etcd.api.require()
        self.legs: list[Leg] = []
        self.attempts: list[Attempt] = []
        self._etcd = etcd
        self._awaits_status = awaits_status
        self._subject = Subject(etcd, self._note_midway)
        self._views: list[tuple[Attempt, Version]] = []
        self._midway: list[Attempt] = []
        self._refused_view: ActiveFault | None = None  # the operator lists only the latest state

    def do(
        self,
        operation: str,
        *faults: tuple[str] | tuple[str, str] | tuple[str, str, int],
        ends_as: Mapping[str, str] | None = None,
        ignoring: Collection[str] | None = None,
        last: bool = False,
        dwell: bool = False,
    ) -> None:
        """A fault is its kind, and optionally a write and which of its occurrences.

        The objects must come to be as in `ends_as`: in all but `ignoring`, if that is given.
        An older view is shown after the next operation, or after this one if it is the `last`.
        With `dwell`, the end state is taken as late as a run with faults would give up on it.
        """
        etcd, attempts = self._etcd, [Attempt(operation, Fault(*each)) for each in faults]
        _require_known(operation, OPERATIONS)
        for attempt in attempts:
            _require_known(attempt.fault.kind, KINDS)
        self.legs.append(leg := Leg(operation, etcd.now()))
        self.attempts += attempts
        with etcd.step(operation):
            OPERATIONS[operation].prepare(self._subject)
            earlier_views, self._views = self._views, []
            began = etcd.now()
            self._disturb(operation, attempts)
            calls = self._writes_since(began)
            leg.writes = [f"{c.verb} {c.kind} {shape_of(c.name) or '*'}" for c in calls]
            leg.idle = [index for index, call in enumerate(calls) if call.changed_nothing]
            if last:
                earlier_views, self._views = [*earlier_views, *self._views], []
            for attempt, version in earlier_views:
                attempt.during = operation
                self._show(attempt, version)
            self._await_end_state(leg, ends_as, ignoring, dwell)
        leg.seconds = etcd.now() - leg.start

    def require_every_fault(self) -> None:
        """Make the verdict inconclusive, at best, unless each fault was delivered."""
        missed = ", ".join(str(each.fault) for each in self.attempts if not each.is_delivered)
        self._etcd.presume(not missed, f"every fault is delivered ({missed})")

    def _disturb(self, operation: str, attempts: list[Attempt]) -> None:
        etcd = self._etcd
        if any(KINDS[each.fault.kind].standby for each in attempts):
            etcd.operator.add_standby()
        with ExitStack() as stack:
            timers = stack.enter_context(ThreadPoolExecutor(len(attempts) + 1))
            stack.callback((settled := threading.Event()).set)
            traps, healings, self._midway = [], [], []
            for attempt in attempts:
                if attempt.fault.is_at_a_write:
                    traps.append(stack.enter_context(self._set_trap(attempt)))
                elif fault := self._inject_at_start(attempt):
                    awaited = settled if attempt.fault.write else None
                    healings.append(timers.submit(_heal_later, fault, awaited))
            OPERATIONS[operation].act(self._subject)
            self._settle()
            settled.set()
            for healing in healings:
                healing.result()
            self._await_last_write(traps)
        if any(each.injected for each in attempts):
            if any(KINDS[each.fault.kind].alone for each in attempts):
                deploy.wait_until_working(etcd.context.kube, etcd.target)
            self._settle()

    def _set_trap(self, attempt: Attempt) -> Trap:
        api, (kind, write, nth) = self._etcd.api.optional, attempt.fault
        if kind == OLDER_VIEW:
            return api.at(write, partial(self._note_view, attempt), nth=nth, side="after")
        if not (at_write := KINDS[kind].at_write):
            raise StressError(f"{kind} comes at an operation's start: leave out the write")
        trap = at_write(api, write, nth)
        attempt.injected = trap.faults
        return trap

    def _inject_at_start(self, attempt: Attempt) -> ActiveFault | None:
        kind, write, _ = attempt.fault
        if kind == OLDER_VIEW:
            self._note_view(attempt)
            self._midway.append(attempt)
            return None
        if not (at_start := KINDS[kind].at_start):
            raise StressError(f'{kind} needs a write, like ("{kind}", "create pods")')
        attempt.injected.append(at_start(self._etcd, tuple(write.split()[1:])))
        return attempt.injected[-1]

    def _note_view(self, attempt: Attempt) -> None:
        self._views.append((attempt, self._etcd.api.version()))

    def _note_midway(self) -> None:
        for attempt in self._midway:
            self._note_view(attempt)

    def _show(self, attempt: Attempt, version: Version) -> None:
        if self._refused_view:
            attempt.injected.append(self._refused_view)
            return
        with self._etcd.api.restart_on(version) as fault:
            attempt.injected.append(fault)
            time.sleep(0 if fault.over else BLIND_S)
        if fault.refused:
            self._refused_view = fault
        self._settle()

    def _settle(self) -> None:
        if self.legs[-1].operation != "delete":
            self._subject.cluster.settle()

    def _await_last_write(self, traps: list[Trap]) -> None:
        """An operator tidies up, and writes its status, after the cluster looks right."""
        etcd = self._etcd
        since = calm_since = etcd.now()
        while True:
            now = etcd.now()
            if any(trap.is_acting for trap in traps):
                since = calm_since = now
            calls = (call.end for call in etcd.record().of(ApiCall) if not call.outside)
            if now - max([since, *calls]) >= QUIET_S or now - calm_since >= LONGEST_TAIL_S:
                return
            time.sleep(LOOK_EVERY_S)

    def _writes_since(self, t: float) -> list[ApiCall]:
        return [
            call
            for call in self._etcd.record().of(ApiCall)
            if call.t >= t and call.is_write and call.succeeded and not call.outside
        ]

    def _await_end_state(
        self,
        leg: Leg,
        wanted: Mapping[str, str] | None,
        ignoring: Collection[str] | None,
        dwell: bool,
    ) -> None:
        context = self._etcd.context

        def unlike() -> Differences:
            leg.state = self._state()
            return differences(leg.state, wanted or {}, ignoring)

        if leg.operation != "delete" and self._awaits_status:
            self._subject.cluster.await_status()  # the next operation would write over a wrong one
        if wanted is not None:
            inventory.await_state(context, END_STATE, "it ends as with no fault", unlike)
            return
        if dwell:
            inventory.patience_for_state(context).poll(lambda: None, 1)
        if leg.operation == "delete":
            inventory.await_removal(context)
        leg.state = inventory.state_at_rest(context, self._state)

    def _state(self) -> State:
        """Of the kinds that the operator has written, and of those that follow from them."""
        context = self._etcd.context
        calls = (call for call in context.record().of(ApiCall) if not call.outside)
        written = {call.kind.partition("/")[0] for call in calls if call.is_write} - {"events"}
        plurals = {*written, "pods", "persistentvolumeclaims", context.resource_kind.plural}
        return inventory.state(context, inventory.kinds_named(context, plurals))


def _require_known(name: str, known: Collection[str]) -> None:
    if name not in known:
        raise StressError(f"a tour knows no {name!r}: {suggest(name, list(known))}")


def _heal_later(fault: ActiveFault, settled: threading.Event | None) -> None:
    """With only some watches held, the operator may get its work done, and then look again."""
    if settled:
        settled.wait(LONGEST_LAG_S)
    time.sleep(BLIND_S)
    fault.heal()
