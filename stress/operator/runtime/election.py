"""Leader election on a Lease. Losing it stops the work, but not the process."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from datetime import UTC, datetime

from stress.clients.kube import LEASES, Kube, KubeError, Object

log = logging.getLogger(__name__)

LEASE_NAME = "etcd-operator"
# A leader that can't renew stops this far into its lease, well before another may start.
RENEW_DEADLINE_SHARE = 2 / 3
RELEASE_TIMEOUT_S = 2.0


class LeaseElection:
    def __init__(
        self, kube: Kube, namespace: str, identity: str, duration_s: float, retry_s: float = 1.0
    ) -> None:
        self.has_seen_lease = False
        self._kube = kube
        self._namespace = namespace
        self._identity = identity
        self._duration_s = duration_s
        self._retry_s = retry_s
        # Another's lease is timed from when it was seen to change: clocks differ between nodes.
        self._last_seen: Object = {}
        self._last_seen_at = 0.0
        self._renewed_at = 0.0

    async def run(self, work: Callable[[], Coroutine[None, None, None]]) -> None:
        """Run `work` whenever this replica leads. When cancelled, stop it and release the Lease."""
        try:
            while True:
                if not await self._claim(time.monotonic() + self._renew_deadline_s):
                    await asyncio.sleep(self._retry_s)
                    continue
                log.info("leading", extra={"identity": self._identity})
                async with asyncio.TaskGroup() as tasks:
                    working = tasks.create_task(work())
                    await self._renew_until_lost()
                    working.cancel()
                log.warning("no longer leading", extra={"identity": self._identity})
        finally:
            await self._release()

    @property
    def _renew_deadline_s(self) -> float:
        return self._duration_s * RENEW_DEADLINE_SHARE

    async def _renew_until_lost(self) -> None:
        while True:
            await asyncio.sleep(self._retry_s)
            deadline = self._renewed_at + self._renew_deadline_s
            if time.monotonic() >= deadline or await self._claim(deadline) is False:
                return

    async def _claim(self, deadline: float) -> bool | None:
        """Whether the Lease is now ours. None if the API server didn't say."""
        started = time.monotonic()
        try:
            async with asyncio.timeout(deadline - started):
                lease = await self._kube.get(LEASES, self._namespace, LEASE_NAME)
                self.has_seen_lease = True
                if self._is_anothers(lease):
                    return False
                await self._write(lease)
        except (KubeError, TimeoutError) as error:
            log.warning("could not claim the Lease: %s", str(error) or "timed out")
            return None
        self._renewed_at = started
        return True

    def _is_anothers(self, lease: Object | None) -> bool:
        # A deleted Lease counts as last seen: its holder may still be at work.
        if lease and lease["spec"] != self._last_seen:
            self._last_seen, self._last_seen_at = lease["spec"], time.monotonic()
        if self._last_seen.get("holderIdentity") in (None, "", self._identity):
            return False
        duration_s: float = self._last_seen.get("leaseDurationSeconds", self._duration_s)
        return time.monotonic() < self._last_seen_at + duration_s

    async def _write(self, lease: Object | None) -> None:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = dict(lease["spec"]) if lease else {}
        if spec.get("holderIdentity") != self._identity:
            spec |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        spec |= {
            "holderIdentity": self._identity,
            "leaseDurationSeconds": math.ceil(self._duration_s),
            "renewTime": now,
        }
        if lease:
            await self._kube.replace(LEASES, self._namespace, lease | {"spec": spec})
        else:
            body = {"metadata": {"name": LEASE_NAME}, "spec": spec}
            await self._kube.create(LEASES, self._namespace, body)
        self._last_seen = spec

    async def _release(self) -> None:
        with suppress(KubeError, TimeoutError):  # it then runs out by itself
            async with asyncio.timeout(RELEASE_TIMEOUT_S):
                lease = await self._kube.get(LEASES, self._namespace, LEASE_NAME)
                if lease and lease["spec"].get("holderIdentity") == self._identity:
                    spec = lease["spec"] | {"holderIdentity": ""}
                    await self._kube.replace(LEASES, self._namespace, lease | {"spec": spec})
