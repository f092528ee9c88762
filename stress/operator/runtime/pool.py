"""The workers. Every reconcile goes through them, so their number is the limit."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from stress.clients.etcd import EtcdError
from stress.clients.kube import KubeError
from stress.clients.listwatch import Key
from stress.operator.runtime.metrics import Metrics
from stress.operator.runtime.queue import WorkQueue

log = logging.getLogger(__name__)

Reconcile = Callable[[Key], Awaitable[float | None]]  # returns how soon to come back, if at all


async def run_pool(
    queue: WorkQueue[Key], reconcile: Reconcile, size: int, metrics: Metrics
) -> None:
    async def work() -> None:
        while True:
            key = await queue.take()
            try:
                with metrics.active_workers.track_inprogress(), metrics.reconcile_time.time():
                    result = await _reconcile_and_requeue(queue, reconcile, key)
                metrics.count_reconcile(result)
            finally:
                queue.done(key)

    async with asyncio.TaskGroup() as workers:
        for _ in range(size):
            workers.create_task(work())


async def _reconcile_and_requeue(queue: WorkQueue[Key], reconcile: Reconcile, key: Key) -> str:
    try:
        delay_s = await reconcile(key)
    except Exception as error:
        is_a_bug = not isinstance(error, KubeError | EtcdError)
        fields = {"cluster": "/".join(key)}
        log.error("reconcile failed: %s", error, exc_info=is_a_bug, extra=fields)
        queue.add_with_backoff(key)
        return "error"
    queue.reset_backoff(key)
    if delay_s is None:
        return "success"
    queue.add_after(key, delay_s)
    return "requeue_after"
