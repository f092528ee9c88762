"""What applications ask of etcd: keys, transactions, watches and leases."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from aetcd import rpc

from stress.clients.etcd_connection import DEFAULT_TIMEOUT_S, EtcdConnection, EtcdError

COMPACTED = "has been compacted"


@dataclass(frozen=True, slots=True)
class KeyValue:
    key: str
    value: str
    mod_revision: int


@dataclass(frozen=True, slots=True)
class Change:
    entry: KeyValue
    deleted: bool


class EtcdStore(EtcdConnection):
    @cached_property
    def _kv(self) -> Any:
        return rpc.KVStub(self._channel)

    @cached_property
    def _lease(self) -> Any:
        return rpc.LeaseStub(self._channel)

    async def put(
        self, key: str, value: str, timeout: float = DEFAULT_TIMEOUT_S, lease: int = 0
    ) -> int:
        """Return the revision of the write."""
        request = rpc.PutRequest(key=key.encode(), value=value.encode(), lease=lease)
        return int((await self._call(self._kv.Put, request, timeout)).header.revision)

    async def get(
        self, key: str, timeout: float = DEFAULT_TIMEOUT_S
    ) -> tuple[KeyValue | None, int]:
        """Read linearizably. Return the entry, and the revision that it was read at."""
        reply = await self._call(self._kv.Range, rpc.RangeRequest(key=key.encode()), timeout)
        return (_entry(reply.kvs[0]) if reply.kvs else None), reply.header.revision

    async def get_range(
        self,
        start: str,
        end: str,
        *,
        limit: int,
        revision: int = 0,
        timeout: float = DEFAULT_TIMEOUT_S,
    ) -> tuple[list[KeyValue], int]:
        """Read linearizably from `start` up to `end`. Return the entries and the revision."""
        request = rpc.RangeRequest(
            key=start.encode(), range_end=end.encode(), limit=limit, revision=revision
        )
        reply = await self._call(self._kv.Range, request, timeout)
        return [_entry(entry) for entry in reply.kvs], revision or reply.header.revision

    async def compare_and_swap(
        self, key: str, mod_revision: int, value: str, timeout: float = DEFAULT_TIMEOUT_S
    ) -> tuple[bool, int]:
        """Write if the key was last changed at `mod_revision` (0: absent).

        Return whether it was written, and the revision after the attempt.
        """
        swapped, revision, _ = await self.write_if(key, mod_revision, value, timeout)
        return swapped, revision

    async def write_if(
        self, key: str, mod_revision: int, value: str | None, timeout: float = DEFAULT_TIMEOUT_S
    ) -> tuple[bool, int, KeyValue | None]:
        """The same, but None deletes, and a refusal also returns the entry that was found."""
        name = key.encode()
        unchanged = {"key": name, "target": rpc.Compare.MOD, "mod_revision": mod_revision}
        write: dict[str, Any] = (
            {"request_delete_range": {"key": name}}
            if value is None
            else {"request_put": {"key": name, "value": value.encode()}}
        )
        request = rpc.TxnRequest(
            compare=[unchanged], success=[write], failure=[{"request_range": {"key": name}}]
        )
        reply = await self._call(self._kv.Txn, request, timeout)
        found = () if reply.succeeded else reply.responses[0].response_range.kvs
        return reply.succeeded, reply.header.revision, _entry(found[0]) if found else None

    async def delete(self, key: str, timeout: float = DEFAULT_TIMEOUT_S) -> None:
        await self._call(self._kv.DeleteRange, rpc.DeleteRangeRequest(key=key.encode()), timeout)

    async def compact(self, revision: int, timeout: float, wait: bool = True) -> None:
        """With `wait`, return once this member has dropped the older revisions."""
        request = rpc.CompactionRequest(revision=revision, physical=wait)
        await self._call(self._kv.Compact, request, timeout)

    async def watch(self, start: str, end: str, after: int) -> AsyncGenerator[list[Change]]:
        """The changes since that revision, from `start` up to `end`."""
        wanted = {"key": start.encode(), "range_end": end.encode(), "start_revision": after + 1}
        request = rpc.WatchRequest(create_request=wanted)
        async with aclosing(self._stream(rpc.WatchStub(self._channel).Watch, request)) as replies:
            async for reply in replies:
                if reply.compact_revision:
                    raise EtcdError("OUT_OF_RANGE", COMPACTED)
                if reply.canceled:
                    raise EtcdError("CANCELLED", reply.cancel_reason)
                yield [
                    Change(_entry(each.kv), deleted=each.type == rpc.Event.DELETE)
                    for each in reply.events
                ]

    async def grant(self, ttl_s: int, timeout: float = DEFAULT_TIMEOUT_S) -> tuple[int, int]:
        """Return a new lease, and its TTL, which etcd may have raised."""
        reply = await self._call(self._lease.LeaseGrant, rpc.LeaseGrantRequest(TTL=ttl_s), timeout)
        return reply.ID, reply.TTL

    async def renew(self, lease: int, timeout: float = DEFAULT_TIMEOUT_S) -> bool:
        """Return False if the lease has expired."""
        request = rpc.LeaseKeepAliveRequest(ID=lease)
        with suppress(TimeoutError):
            async with (
                asyncio.timeout(timeout),
                aclosing(self._stream(self._lease.LeaseKeepAlive, request)) as replies,
            ):
                async for reply in replies:
                    return bool(reply.TTL > 0)
        raise EtcdError("DEADLINE_EXCEEDED", "no answer to a renewal")


def end_of(prefix: str) -> str:
    """The first key after all that have this prefix."""
    return prefix[:-1] + chr(ord(prefix[-1]) + 1)


def _entry(raw: Any) -> KeyValue:
    return KeyValue(
        raw.key.decode(errors="replace"), raw.value.decode(errors="replace"), raw.mod_revision
    )
