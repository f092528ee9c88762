"""A queue of keys that merges duplicates, and never gives one key to two workers."""

import asyncio
from collections.abc import Hashable
from typing import Generic, TypeVar

from stress.operator.runtime.clock import Clock, Timer
from stress.operator.runtime.metrics import Metrics

K = TypeVar("K", bound=Hashable)

FIRST_BACKOFF_S = 0.05
LONGEST_BACKOFF_S = 3.0  # short, because status is only as fresh as the last attempt


class WorkQueue(Generic[K]):
    """A key is in `_ready` exactly when it is wanted and not active."""

    def __init__(self, clock: Clock, metrics: Metrics) -> None:
        self._clock = clock
        self._metrics = metrics
        self._ready: asyncio.Queue[K] = asyncio.Queue()
        self._wanted: dict[K, float] = {}  # needs a reconcile, since when
        self._active: dict[K, float] = {}  # is in a worker, since when
        self._delayed: dict[K, Timer] = {}
        self._backoff: dict[K, float] = {}
        metrics.depth.set_function(self._ready.qsize)
        metrics.unfinished_work.set_function(lambda: sum(self._ages()))
        metrics.longest_running.set_function(lambda: max(self._ages(), default=0))

    def __contains__(self, key: K) -> bool:
        return key in self._wanted or key in self._active or key in self._delayed

    def add(self, key: K) -> None:
        if timer := self._delayed.pop(key, None):
            timer.cancel()
        if key in self._wanted:
            return
        self._metrics.adds.inc()
        self._wanted[key] = self._clock.time()
        if key not in self._active:
            self._ready.put_nowait(key)

    def add_after(self, key: K, delay_s: float) -> None:
        """Of several requests for one key, the soonest stands."""
        due, timer = self._clock.time() + delay_s, self._delayed.get(key)
        if key in self._wanted or (timer and timer.when() <= due):
            return
        if timer:
            timer.cancel()
        self._delayed[key] = self._clock.call_at(due, lambda: self.add(key))

    def add_with_backoff(self, key: K) -> None:
        self._metrics.retries.inc()
        delay = self._backoff.get(key, FIRST_BACKOFF_S)
        self._backoff[key] = min(delay * 2, LONGEST_BACKOFF_S)
        self.add_after(key, delay)

    def reset_backoff(self, key: K) -> None:
        self._backoff.pop(key, None)

    async def take(self) -> K:
        """The caller has the key to itself until it calls `done`."""
        key = await self._ready.get()
        self._active[key] = self._clock.time()
        self._metrics.queue_duration.observe(self._active[key] - self._wanted.pop(key))
        return key

    def done(self, key: K) -> None:
        self._metrics.work_duration.observe(self._clock.time() - self._active.pop(key))
        if key in self._wanted:
            self._ready.put_nowait(key)

    def close(self) -> None:
        while self._delayed:
            self._delayed.popitem()[1].cancel()

    def _ages(self) -> list[float]:
        return [self._clock.time() - since for since in self._active.values()]
