"""The wiring: watches and a poll -> debounce -> queue -> workers -> reconcile."""

import asyncio
import logging

from stress.clients.kube import Kube
from stress.clients.listwatch import Key
from stress.operator.connections import Connections
from stress.operator.objects import Cache
from stress.operator.reconcile import Reconciler
from stress.operator.runtime.debounce import Debouncer
from stress.operator.runtime.metrics import Metrics
from stress.operator.runtime.pool import run_pool
from stress.operator.runtime.queue import WorkQueue
from stress.operator.settings import Settings

log = logging.getLogger(__name__)

POLL_INTERVAL_S = 3.0


class Controller:
    def __init__(
        self, kube: Kube, connections: Connections, settings: Settings, metrics: Metrics
    ) -> None:
        clock = asyncio.get_running_loop()
        self._connections = connections
        self._settings = settings
        self._metrics = metrics
        self._queue = WorkQueue[Key](clock, metrics)
        self._debouncer = Debouncer[Key](
            clock, settings.debounce_s, settings.debounce_max_wait_s, self._queue.add
        )
        self._cache = Cache(kube, settings.watch_namespace or None, self._debouncer.notify)
        self._reconciler = Reconciler(kube, self._cache, connections, settings)

    async def run(self) -> None:
        """Run until cancelled."""
        try:
            async with asyncio.TaskGroup() as tasks:
                for watch in self._cache.watches.values():
                    tasks.create_task(watch.run())
                for watch in self._cache.watches.values():
                    await watch.synced.wait()
                log.info("caches are filled; starting workers")
                workers, reconcile = self._settings.workers, self._reconciler.reconcile
                tasks.create_task(run_pool(self._queue, reconcile, workers, self._metrics))
                while True:
                    await asyncio.sleep(POLL_INTERVAL_S)
                    for key in self._cache.clusters():
                        tasks.create_task(self._poll(key))
        finally:
            self._debouncer.close()
            self._queue.close()
            await self._connections.close()

    async def _poll(self, key: Key) -> None:
        """etcd sends no events: a new leader or a frozen member has to be looked for."""
        if key in self._queue or key in self._debouncer:
            return
        try:
            needed = await self._reconciler.needs_attention(key)
        except Exception:
            needed = True  # a worker meets the same error, reports it and backs off
        if needed and key not in self._queue and key not in self._debouncer:
            self._debouncer.notify(key)
