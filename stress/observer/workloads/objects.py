"""What an API server asks of etcd: guarded writes, reads, lists, a watch and compaction."""

import asyncio
import itertools
import random
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal

from stress.clients.etcd import Etcd, EtcdError
from stress.observer.routing import Rotation, Voter
from stress.observer.tasks import Tasks, ticks
from stress.observer.watcher import REQUEST_TIMEOUT_S
from stress.observer.workloads.informer import Informer
from stress.observer.workloads.interface import WorkloadContext
from stress.observer.workloads.keys import STOP_GRACE_S
from stress.observer.workloads.values import digest, padded
from stress.record.events import ObjectOp


@dataclass(frozen=True, slots=True)
class Form:
    keys: int
    page_keys: int
    value_bytes: tuple[int, ...]
    compacts: bool
    is_timed: bool  # its latencies are figures


FORMS = {
    "light": Form(keys=6, page_keys=4, value_bytes=(100,), compacts=False, is_timed=False),
    # About the sizes of a Lease, an Event, a ConfigMap and a Pod.
    "kubernetes": Form(
        keys=200, page_keys=50, value_bytes=(400, 700, 1500, 4000), compacts=True, is_timed=True
    ),
}
READ_CHANCE = 0.25
DELETE_CHANCE = 0.2  # of a write to a key that exists
STALE_CHANCE = 0.1  # that a write expects the revision before the last, and must be refused
UPKEEP_PERIOD_S = 5.0  # an API server compacts every 5 minutes, which few scenarios would see
SLOW_TICK_S, FAST_TICK_S = 0.05, 0.01
OFF_THE_GRID = 0.97
LONGEST_BACKLOG_S = 1.0  # after a stall, older requests are dropped and not sent in one burst


def tick_s(form: Form, rate: float) -> float:
    """Sharing the observer's ticks saves CPU, but each request then waits behind its other work."""
    if form.is_timed:
        return OFF_THE_GRID * max(FAST_TICK_S, 1 / max(rate, 1 / SLOW_TICK_S))
    return FAST_TICK_S if rate * FAST_TICK_S > 1 else SLOW_TICK_S


class ObjectWorkload:
    """Open-loop, like the probe. It learns revisions only from replies, never from its watch."""

    def __init__(self, context: WorkloadContext) -> None:
        self._watcher, self._recorder = context.watcher, context.recorder
        self._session, self._form = context.session, FORMS[context.session.workload]
        self._prefix = f"{self._watcher.key_root}-objects/"
        self._random = random.Random(f"{context.session.seed}/{self._watcher.cluster}/objects")
        self._informer = Informer(self._watcher, self._recorder, self._prefix, self._form.page_keys)
        self._schedule, self._requests = Tasks(self._recorder.fail), Tasks(self._recorder.fail)
        self._running = False
        self._rotation = Rotation()
        self._serials = itertools.count(1)
        # By key: the revision at which it was last seen, its last change, and the one before.
        self._known: dict[str, tuple[int, int, int]] = {}
        self._last_write = 0

    async def start(self) -> None:
        if not self._running:
            self._running = True
            self._informer.start()
            self._schedule.spawn("the workload", self._run())
            self._schedule.spawn("lists and compaction", self._list_and_compact())

    async def stop(self) -> None:
        if self._running:
            self._running = False
            await self._schedule.stop()
            await self._requests.stop(STOP_GRACE_S)
            await self._informer.finish(self._last_write)

    async def close(self) -> None:
        self._running = False
        for part in (self._schedule, self._requests, self._informer.tasks):
            await part.stop()

    async def _run(self) -> None:
        due, before = 1.0, self._recorder.now()
        while True:
            rate = self._session.rate
            async for _ in ticks(tick_s(self._form, rate)):
                now = self._recorder.now()
                due, before = due + min(now - before, LONGEST_BACKLOG_S) * rate, now
                voters = self._watcher.voters() if due >= 1 else []
                while due >= 1:
                    due -= 1
                    self._send(self._rotation.choose(voters), now)
                if rate != self._session.rate:
                    break

    async def _list_and_compact(self) -> None:
        """As an API server does, it compacts to the revision of the round before."""
        earlier, rotation = 0, Rotation()
        while True:
            await asyncio.sleep(UPKEEP_PERIOD_S)
            listing = await self._informer.list()
            if self._form.compacts and earlier and (voter := self._watcher.next_voter(rotation)):
                with suppress(EtcdError):  # the next round does it
                    await voter.client.compact(earlier, REQUEST_TIMEOUT_S, wait=False)
            earlier = listing.revision if listing else 0

    def _send(self, voter: Voter | None, now: float) -> None:
        key, chance = str(self._random.randrange(self._form.keys)), self._random.random
        _, last, before_last = self._known.get(key, (0, 0, 0))
        expected = before_last if chance() < STALE_CHANCE else last
        kind: Literal["create", "update", "delete", "get"] = "create"
        if chance() < READ_CHANCE:
            kind, expected = "get", 0
        elif expected:
            kind = "delete" if chance() < DELETE_CHANCE else "update"
        value = None
        if kind in ("create", "update"):
            value = padded(str(next(self._serials)), self._random.choice(self._form.value_bytes))
        op = ObjectOp(
            t=now,
            end=now,
            cluster=self._watcher.cluster,
            pod=voter.pod if voter else "",
            kind=kind,
            key=key,
            outcome="unknown" if voter else "failed",
            value=value and digest(value),
            expected=expected,
        )
        if not voter:
            self._recorder.emit(op)
            return
        attempt = self._attempt(op, value, self._watcher.endpoints[voter.pod].client)
        # A callback, because a task that is cancelled before it starts runs no `finally`.
        self._requests.spawn("a request", attempt).add_done_callback(partial(self._record, op))

    async def _attempt(self, op: ObjectOp, value: str | None, client: Etcd) -> None:
        key = self._prefix + op.key
        try:
            if op.kind == "get":
                entry, op.revision = await client.get(key, REQUEST_TIMEOUT_S)
            else:
                answer = await client.write_if(key, op.expected, value, REQUEST_TIMEOUT_S)
                op.done, op.revision, entry = answer
        except EtcdError as error:
            op.outcome, op.error = "failed" if error.had_no_effect else "unknown", error.code
            return
        op.outcome = "ok"
        if op.done:
            self._last_write = max(self._last_write, op.revision)
        if entry:
            op.found = entry.mod_revision, digest(entry.value)
        changed = op.revision if op.done and value else entry.mod_revision if entry else 0
        seen_at, last, before_last = self._known.get(op.key, (0, 0, 0))
        if op.revision > seen_at:
            self._known[op.key] = op.revision, changed, before_last if changed == last else last

    def _record(self, op: ObjectOp, _: asyncio.Task[None]) -> None:
        op.end = self._recorder.now()
        self._recorder.emit(op)
