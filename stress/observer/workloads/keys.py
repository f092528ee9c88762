"""An open-loop load: requests leave on a fixed schedule, whatever became of the earlier ones."""

import asyncio
import itertools
import math
import random
from dataclasses import dataclass
from typing import Literal

from stress.clients.etcd import Etcd, EtcdError
from stress.observer.recorder import Recorder
from stress.observer.routing import Rotation, Voter
from stress.observer.tasks import Tasks, ticks
from stress.observer.watcher import POLL_PERIOD_S, REQUEST_TIMEOUT_S, Watcher
from stress.observer.wire import CallRefused, keyset_time_limit
from stress.observer.workloads.values import digest, padded
from stress.record.events import Load, Op

WRITE_PERIOD_S = 0.05
# What goes out beside the write, in each of five slots: a second has 4 reads and 4 probes.
SLOTS = ("probe", "", "read", "", "")
SHARED_KEYS = ("shared/0", "shared/1", "shared/2")
SHARED_WRITE_CHANCE = 0.4  # after a write under once/
RIVAL_CHANCE = 0.5  # that two compare-and-swaps race, of which only one may win
OUTAGE_AFTER_S = 0.5
STOP_GRACE_S = 2.0
KEYSET_WRITERS = 8
LARGEST_VALUE_BYTES = 1 << 20  # etcd refuses requests of 1.5 MiB

OpKind = Literal["put", "get", "cas"]


@dataclass(slots=True)
class Tally:
    """Outlives a watch, so that a cluster that is watched again repeats no key or value."""

    issued: int = 0
    values: int = 0
    largest_value: int = 0


class KeyWorkload:
    def __init__(self, watcher: Watcher, recorder: Recorder, tally: Tally, seed: int) -> None:
        self._watcher = watcher
        self._recorder = recorder
        self._tally = tally
        self._random = random.Random(f"{seed}/{watcher.cluster}")
        self._requests = Tasks(recorder.fail)
        self._schedule = Tasks(recorder.fail)
        self._running = False
        self._switching = asyncio.Lock()
        self._writes, self._reads = Rotation(), Rotation()
        self._last_write: Op | None = None
        self._last_ack = -math.inf
        self._mod_revisions = dict.fromkeys(SHARED_KEYS, 0)

    async def start(self) -> None:
        async with self._switching:
            if self._running:
                return
            self._running, self._last_write = True, None
            self._watcher.poll_period = POLL_PERIOD_S
            cluster = self._watcher.cluster
            self._recorder.emit(Load(t=self._recorder.now(), cluster=cluster, phase="start"))
            self._write(self._watcher.voters())
            self._schedule.spawn("the load", self._run())

    async def stop(self, grace_s: float = STOP_GRACE_S) -> None:
        async with self._switching:
            if not self._running:
                return
            self._running = False
            await self._schedule.stop()
            # Stamped before the wait, in which nothing is sent: it must not read as a gap.
            now, cluster = self._recorder.now(), self._watcher.cluster
            await self._requests.stop(grace_s)
            self._recorder.emit(
                Load(t=now, cluster=cluster, phase="stop", issued=self._tally.issued)
            )

    async def close(self) -> None:
        await self.stop(grace_s=0)
        await self._requests.stop()

    async def write_keys(self, count: int, value_bytes: int) -> int:
        """Put new keys until `count` are acknowledged or time runs out. Return how many were."""
        if count < 0 or not 0 <= value_bytes <= LARGEST_VALUE_BYTES:
            raise CallRefused(f"can't write {count} keys of {value_bytes} bytes")
        self._tally.largest_value = max(self._tally.largest_value, value_bytes)
        deadline = self._recorder.now() + keyset_time_limit(count, value_bytes)
        rotation, unclaimed = Rotation(), count

        async def write_some() -> None:
            nonlocal unclaimed
            while unclaimed and self._recorder.now() < deadline:
                unclaimed -= 1
                value = self._new_value()
                voter = rotation.choose(self._watcher.voters())
                whole = padded(value, value_bytes)
                op = self._op(voter, "put", f"once/{value}", digest(whole))
                await asyncio.wait([self._send(op, whole)])
                if op.outcome != "ok":
                    unclaimed += 1
                    await asyncio.sleep(POLL_PERIOD_S)

        await asyncio.gather(*(write_some() for _ in range(KEYSET_WRITERS)))
        return count - unclaimed

    async def _run(self) -> None:
        slots = itertools.cycle(SLOTS)
        async for _ in ticks(WRITE_PERIOD_S):
            voters, slot = self._watcher.voters(), next(slots)
            self._write(voters)
            if slot == "read":
                self._read(self._reads.choose(voters))
            elif slot == "probe":
                for voter in voters:
                    if voter.suspect:
                        self._read(voter)

    def _write(self, voters: list[Voter]) -> None:
        last = self._last_write
        unanswered = last is not None and last.outcome != "ok"
        voter = self._writes.choose(voters, previous_unanswered=unanswered)
        kind, key = self._next_write(unanswered)
        self._last_write = self._send_write(voter, kind, key)
        if kind == "cas" and self._random.random() < RIVAL_CHANCE:
            self._send_write(self._reads.choose(voters), kind, key)

    def _next_write(self, unanswered: bool) -> tuple[OpKind, str | None]:
        """The kind, and the shared key or None for a new one."""
        last = self._last_write
        # Each shared write of unknown outcome widens the search for a linearization.
        in_outage = self._recorder.now() - self._last_ack > OUTAGE_AFTER_S
        if in_outage or not last or last.key in SHARED_KEYS:
            return "put", None
        if self._random.random() > SHARED_WRITE_CHANCE:
            return "put", None
        # A compare that fails writes nothing, so it must not follow a slot that wrote nothing.
        compares = not unanswered and self._random.random() < 0.5
        return "cas" if compares else "put", self._random.choice(SHARED_KEYS)

    def _send_write(self, voter: Voter | None, kind: OpKind, key: str | None) -> Op:
        value = self._new_value()
        op = self._op(voter, kind, key or f"once/{value}", value)
        if kind == "cas":
            op.mod_revision = self._mod_revisions[op.key]
        self._send(op)
        return op

    def _read(self, voter: Voter | None) -> None:
        self._send(self._op(voter, "get", self._random.choice(SHARED_KEYS), None))

    def _new_value(self) -> str:
        self._tally.values += 1
        return f"{self._tally.values:07d}"

    def _op(self, voter: Voter | None, kind: OpKind, key: str, value: str | None) -> Op:
        now = self._recorder.now()
        return Op(
            t=now,
            end=now,
            cluster=self._watcher.cluster,
            pod=voter.pod if voter else "",
            kind=kind,
            key=key,
            value=value,
            outcome="unknown",
        )

    def _send(self, op: Op, whole_value: str | None = None) -> asyncio.Task[None]:
        endpoint = self._watcher.endpoints.get(op.pod)

        # A callback, because a task that is cancelled before it starts runs no `finally`.
        def record(task: asyncio.Task[None]) -> None:
            if task.cancelled():
                op.end, op.error = self._recorder.now(), "no answer when the load stopped"
            if endpoint:
                endpoint.responsiveness.ended(op.t, ok=op.outcome == "ok")
            self._recorder.emit(op)

        self._tally.issued += 1
        if endpoint:
            endpoint.responsiveness.sent(op.t)
        client = endpoint.client if endpoint else None
        task = self._requests.spawn("a request", self._attempt(op, whole_value or op.value, client))
        task.add_done_callback(record)
        return task

    async def _attempt(self, op: Op, value: str | None, client: Etcd | None) -> None:
        if client is None:
            op.outcome, op.error = "failed", "no voter has an address"
            return
        try:
            await _perform(op, f"{self._watcher.key_root}/{op.key}", value, client)
        except EtcdError as error:
            op.outcome = "failed" if error.had_no_effect else "unknown"
            op.error = str(error)[:200]
            return
        finally:
            op.end = self._recorder.now()
        op.outcome = "ok"
        if op.kind != "get":
            self._last_ack = op.end
        if op.key in self._mod_revisions and (op.kind != "cas" or op.swapped):
            seen = op.mod_revision if op.kind == "get" else op.revision
            self._mod_revisions[op.key] = max(self._mod_revisions[op.key], seen)


async def _perform(op: Op, key: str, value: str | None, client: Etcd) -> None:
    if value is None:
        entry, op.revision = await client.get(key, REQUEST_TIMEOUT_S)
        if entry:
            op.value, op.mod_revision = digest(entry.value), entry.mod_revision
    elif op.kind == "put":
        op.revision = await client.put(key, value, REQUEST_TIMEOUT_S)
    else:
        op.swapped, op.revision = await client.compare_and_swap(
            key, op.mod_revision, value, REQUEST_TIMEOUT_S
        )
