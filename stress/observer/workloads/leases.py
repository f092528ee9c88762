"""Leases with a key each: some are renewed for as long as they live, and some never."""

import asyncio
import itertools
from contextlib import suppress
from dataclasses import replace

from stress.clients.etcd import Etcd, EtcdError
from stress.observer.routing import Rotation
from stress.observer.tasks import Tasks, until_tick
from stress.observer.workloads.interface import WorkloadContext
from stress.record.events import LeaseOp

PAIRS = {"light": 1, "kubernetes": 3}
RENEWED_TTL_S, ABANDONED_TTL_S = 5, 2
PERIOD_S = 1.0
FIRST_RENEWAL_S = 5 * PERIOD_S  # three of them find a lease gone, grant another and renew it


class Leases:
    def __init__(self, context: WorkloadContext) -> None:
        self._watcher, self._recorder = context.watcher, context.recorder
        self._pairs = PAIRS[context.session.workload]
        self._tasks = Tasks(self._recorder.fail)
        self._running = False
        self._has_renewed = asyncio.Event()
        self._serials = itertools.count(1)

    async def start(self) -> None:
        if not self._running:
            self._running = True
            for abandoned in (False, True) * self._pairs:
                self._tasks.spawn("a lease", self._one_after_another(abandoned))

    async def stop(self) -> None:
        """A fault can hold up every renewal of a short scenario, which leaves nothing to judge."""
        if self._running:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._has_renewed.wait(), FIRST_RENEWAL_S)
        await self.close()

    async def close(self) -> None:
        self._running = False
        await self._tasks.stop()

    async def _one_after_another(self, abandoned: bool) -> None:
        rotation, held = Rotation(), None
        while True:
            if voter := self._watcher.next_voter(rotation):
                with suppress(EtcdError):  # the next voter is asked next time
                    if not held:
                        held = await self._grant(voter.client, abandoned)
                    elif not await self._is_alive(voter.client, *held):
                        held = None
            await asyncio.sleep(until_tick(PERIOD_S))

    async def _grant(self, etcd: Etcd, abandoned: bool) -> tuple[int, LeaseOp]:
        sent, serial = self._recorder.now(), next(self._serials)
        asked_s = ABANDONED_TTL_S if abandoned else RENEWED_TTL_S
        lease, ttl_s = await etcd.grant(asked_s)
        await etcd.put(self._key(serial), "held", lease=lease)
        grant = LeaseOp(
            t=sent,
            end=self._recorder.now(),
            cluster=self._watcher.cluster,
            lease=serial,
            kind="grant",
            ttl_s=ttl_s,
            asked_s=asked_s,
            abandoned=abandoned,
        )
        self._recorder.emit(grant)
        return lease, grant

    async def _is_alive(self, etcd: Etcd, lease: int, grant: LeaseOp) -> bool:
        now = self._recorder.now
        look = LeaseOp(t=now(), end=0, cluster=grant.cluster, lease=grant.lease, kind="look")
        alive = (await etcd.get(self._key(grant.lease)))[0] is not None
        self._recorder.emit(replace(look, end=now(), alive=alive))
        if alive and not grant.abandoned:
            sent, alive = now(), await etcd.renew(lease)
            self._recorder.emit(replace(look, t=sent, end=now(), kind="renew", alive=alive))
            if alive:
                self._has_renewed.set()
        return alive

    def _key(self, serial: int) -> str:
        return f"{self._watcher.key_root}-leases/{serial}"
