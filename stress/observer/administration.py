"""What an administrator does to etcd itself. None of it is part of the load."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable

from stress.clients.etcd import ROOT, Etcd, EtcdError
from stress.clients.etcd_store import COMPACTED
from stress.observer.watcher import REQUEST_TIMEOUT_S, Watcher
from stress.observer.wire import ADMINISTRATION_S, CallRefused

BALLAST = "/etcd-stress-ballast"  # outside the load's keys, so that the audit does not read it
BALLAST_BYTES = 256 << 10
MOST_BALLAST_BYTES = 64 << 20
AGEING_WRITERS = 32
BACKEND_COMMIT_S = 0.1  # only then does etcd count a write towards its quota


class Administrator:
    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher

    async def do(self, action: str, pod: str) -> None:
        actions: dict[str, Callable[[Etcd], Awaitable[None]]] = {
            "compact": _compact,
            "defragment": lambda etcd: etcd.defragment(ADMINISTRATION_S),
            "clear alarms": lambda etcd: etcd.clear_alarms(REQUEST_TIMEOUT_S),
            "outgrow the quota": _outgrow_quota,
            "drop the ballast": _drop_ballast,
            "enable auth": self._enable_auth,
            "disable auth": lambda etcd: etcd.disable_auth(REQUEST_TIMEOUT_S),
        }
        await self._on(pod, action, actions[action])

    async def age(self, pod: str, writes: int) -> None:
        """Rewrite one small key, which lengthens raft's log and the history, and little else."""
        left = iter(range(writes))

        async def write_some(etcd: Etcd) -> None:
            for _ in left:
                await etcd.put(BALLAST, ".", REQUEST_TIMEOUT_S)

        async def write_all(etcd: Etcd) -> None:
            await asyncio.gather(*(write_some(etcd) for _ in range(AGEING_WRITERS)))

        await self._on(pod, "age the data", write_all)

    async def _on(self, pod: str, action: str, work: Callable[[Etcd], Awaitable[None]]) -> None:
        if not (endpoint := self._watcher.endpoints.get(pod)):
            raise CallRefused(f"can't {action}: {pod} has no address")
        try:
            await work(endpoint.client)
        except EtcdError as error:
            raise CallRefused(f"can't {action} on {pod}: {error}") from None
        await self._watcher.refresh()

    async def _enable_auth(self, etcd: Etcd) -> None:
        """The password never leaves the observer, so no record can hold it."""
        password = secrets.token_urlsafe()
        self._watcher.log_in_as(ROOT, password)
        await etcd.enable_auth(password, REQUEST_TIMEOUT_S)


async def _compact(etcd: Etcd) -> None:
    _, revision = await etcd.get(BALLAST, REQUEST_TIMEOUT_S)
    try:
        await etcd.compact(revision, ADMINISTRATION_S)
    except EtcdError as error:
        if COMPACTED not in error.detail:  # nothing was written since the last time
            raise


async def _drop_ballast(etcd: Etcd) -> None:
    await etcd.delete(BALLAST, REQUEST_TIMEOUT_S)
    await _compact(etcd)


async def _outgrow_quota(etcd: Etcd) -> None:
    """With the history of one key, as a database that is never compacted does."""
    for _ in range(MOST_BALLAST_BYTES // BALLAST_BYTES):
        try:
            await etcd.put(BALLAST, "." * BALLAST_BYTES, REQUEST_TIMEOUT_S)
        except EtcdError as error:
            if "database space exceeded" in error.detail:
                return
            raise
        await asyncio.sleep(BACKEND_COMMIT_S / 2)
    raise CallRefused(
        f"{MOST_BALLAST_BYTES >> 20} MiB did not reach the quota: first lower --quota-backend-bytes"
    )
