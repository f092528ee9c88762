"""Background tasks whose crashes are always reported."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

log = logging.getLogger(__name__)

RESTART_DELAY_S = 1.0


class Tasks:
    def __init__(self, on_crash: Callable[[str], None]) -> None:
        self._on_crash = on_crash
        self._running: set[asyncio.Task[Any]] = set()

    def spawn(self, name: str, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work, name=name)
        self._running.add(task)
        task.add_done_callback(self._finished)
        return task

    def keep(self, name: str, work: Callable[[], Coroutine[Any, Any, None]]) -> asyncio.Task[None]:
        """Run `work`, and again after each crash."""

        async def again_and_again() -> None:
            while True:
                try:
                    await work()
                except Exception as error:
                    self.report(name, error)
                await asyncio.sleep(RESTART_DELAY_S)

        return self.spawn(name, again_and_again())

    def report(self, name: str, error: BaseException) -> None:
        log.error("%s crashed", name, exc_info=error)
        self._on_crash(f"{name} crashed: {type(error).__name__}: {error}")

    async def stop(self, grace_s: float = 0.0) -> None:
        if grace_s and self._running:
            await asyncio.wait(self._running, timeout=grace_s)
        while self._running:
            for task in self._running:
                task.cancel()
            await asyncio.wait(self._running)

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.report(task.get_name(), error)


async def ticks(period: float) -> AsyncIterator[None]:
    """Yield at each multiple of `period`. Missed ticks are skipped, not made up in a burst.

    All schedules share one grid, so the process wakes once for several of them.
    """
    while True:
        await asyncio.sleep(until_tick(period))
        yield


def until_tick(period: float) -> float:
    # A timer may fire a hair early, which must not count the same tick twice.
    slack = 0.001
    return period - (time.monotonic() + slack) % period + slack
