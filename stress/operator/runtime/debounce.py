"""Turning a burst of events for one key into one call."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from stress.operator.runtime.clock import Clock, Timer

K = TypeVar("K", bound=Hashable)


class Debouncer(Generic[K]):
    """Calls `emit` a period after a burst's last event, or `max_wait_s` after its first."""

    def __init__(
        self, clock: Clock, period_s: float, max_wait_s: float, emit: Callable[[K], None]
    ) -> None:
        self._clock = clock
        self._period_s = period_s
        self._max_wait_s = max_wait_s
        self._emit = emit
        self._bursts: dict[K, tuple[float, Timer]] = {}  # when it began, and what ends it

    def __contains__(self, key: K) -> bool:
        return key in self._bursts

    def notify(self, key: K) -> None:
        if not self._period_s:
            self._emit(key)
            return
        began = now = self._clock.time()
        if key in self._bursts:
            began, timer = self._bursts[key]
            timer.cancel()
        due = min(now + self._period_s, began + self._max_wait_s)
        self._bursts[key] = began, self._clock.call_at(due, lambda: self._end(key))

    def close(self) -> None:
        for _, timer in self._bursts.values():
            timer.cancel()
        self._bursts.clear()

    def _end(self, key: K) -> None:
        del self._bursts[key]
        self._emit(key)
