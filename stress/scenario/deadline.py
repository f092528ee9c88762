"""A deadline that counts only the time that the machine, and the API server, gave the cluster."""

import time
from collections.abc import Callable
from typing import NoReturn, TypeVar

from stress.model.back_off import back_offs
from stress.model.faults import fault_spans
from stress.model.machine import machine_of
from stress.model.time import Span, covered_s
from stress.record.events import Expectation, Timing
from stress.scenario.context import ScenarioContext
from stress.scenario.journal import Stopped

T = TypeVar("T")

# On a machine slower than this, waiting on would only put off an inconclusive verdict.
MOST_STRETCH = 2.0
# A stall is recorded when it ends, so the judge may know of a little more than was known here.
MARGIN_S = 0.5


class Deadline:
    def __init__(self, context: ScenarioContext, seconds: float) -> None:
        self.seconds = seconds
        self._context = context
        self._started = time.monotonic()
        self._due_s = seconds
        self._hindered_s = 0.0  # by faults in the operator's calls, and its back-off from them

    def has_passed(self) -> bool:
        self._context.link.require_open()
        waited_s = time.monotonic() - self._started
        if waited_s >= self._due_s:
            now = self._context.link.now()
            record, span = self._context.record(), Span(now - waited_s, now)
            hindering = [f for f in fault_spans(record) if f.effects.calls and not f.refused]
            waits = back_offs(record)
            self._hindered_s = covered_s(span, [*waits, *(fault.span for fault in hindering)])
            lost_s = machine_of(record).lost_s(span) + self._hindered_s
            # A fault that the scenario forgot to heal must not make the wait endless.
            over_s = covered_s(span, [*waits, *(each.span for each in hindering if each.ended)])
            most_s = self.seconds * MOST_STRETCH + over_s
            self._due_s = min(self.seconds + lost_s + MARGIN_S, most_s)
        return waited_s >= self._due_s

    def timing(self) -> Timing:
        waited_s = time.monotonic() - self._started
        excess_s = waited_s - self.seconds
        if self._hindered_s:
            excess_s = max(excess_s - self._hindered_s, MARGIN_S)
        return Timing(over_s=waited_s, excess_s=excess_s)

    def poll(self, probe: Callable[[], T | None], every_s: float = 0.1) -> T | None:
        """Return the first true value that `probe` gives, or None when the time is up."""
        while not (found := probe()):
            if self.has_passed():
                return None
            time.sleep(every_s)
        return found

    def fail(self, check: str, what: str) -> NoReturn:
        """Fail the check, because `what` did not come about, and stop the scenario."""
        detail = f"not within {self.seconds:g} s: {what}"
        self._context.link.mark(
            Expectation(name=check, verdict="fail", detail=detail, timing=self.timing())
        )
        raise Stopped
