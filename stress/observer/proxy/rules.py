"""The rules that one scenario has in force."""

import asyncio
import contextlib
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from stress.observer.protocol import Call, Rule, RuleState
from stress.observer.proxy.log import CallLog


@dataclass(eq=False)
class ActiveRule:
    rule: Rule
    state: RuleState = field(default_factory=RuleState)
    let_by: int = 0  # matching calls that have succeeded
    drops: bool = False  # whether what it kept waiting is lost
    sprung: asyncio.Event = field(default_factory=asyncio.Event)
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    removed: asyncio.Event = field(default_factory=asyncio.Event)

    def stops(self, call: Call) -> bool:
        """A trap that has caught a process leaves it its Lease, and a cut does not."""
        if self.rule.does == "cut off":
            return call.by == self.rule.pod
        caught = self.state.caught if self.rule.stops_caller else None
        return bool(caught and (call.by, call.namespace) == (caught.by, caught.namespace))

    def hit(self) -> None:
        self.state.hits += 1
        self.sprung.set()

    async def wait(self, event: asyncio.Event, timeout: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(event.wait(), timeout)


class Rules:
    def __init__(self, namespace: str, log: CallLog, is_operator: Callable[[str], bool]) -> None:
        """`is_operator` tells that of an address."""
        self.namespace = namespace
        self.log = log
        self.is_operator = is_operator
        self.active: dict[int, ActiveRule] = {}
        self._ids = itertools.count(1)

    def add(self, rule: Rule) -> int:
        self.active[number := next(self._ids)] = ActiveRule(rule)
        return number

    def remove(self, number: int, drop: bool) -> ActiveRule:
        active = self.active.pop(number)
        active.drops = drop
        active.removed.set()
        active.sprung.set()  # whoever waits for that need wait no longer
        return active

    def matching(self, call: Call, *does: str) -> Iterator[ActiveRule]:
        """Those that are due. A list or a watch of all namespaces covers this one too."""
        for active in self.active.values():
            rule = active.rule
            spans_it = not call.namespace and rule.does in ("hold", "older view")
            if (
                rule.does in does
                and (call.namespace == self.namespace or spans_it)
                and rule.calls.matches(call)
                and not (rule.status == 403 and "/" in call.kind)  # a quota counts whole objects
                and active.let_by >= rule.skip
                and active.state.hits < (rule.times or math.inf)
            ):
                yield active

    def count_success(self, call: Call) -> None:
        for active in self.active.values():
            active.let_by += call.namespace == self.namespace and active.rule.calls.matches(call)
