"""Passes watches on, late or not at all, but never out of order."""

import asyncio
import contextlib
import json
from collections.abc import Callable, Iterator, Mapping

import aiohttp
from aiohttp import web

from stress.observer.protocol import Call
from stress.observer.proxy.rules import ActiveRule

# The API server, too, ends a watch whose client has fallen far behind.
MOST_HELD_BYTES = 16 << 20
_LIST_END = b"k8s.io/initial-events-end"
EXPIRED = json.dumps(
    {
        "type": "ERROR",
        "object": {
            "kind": "Status",
            "apiVersion": "v1",
            "metadata": {},
            "status": "Failure",
            "message": "too old resource version",
            "reason": "Expired",
            "code": 410,
        },
    }
)

Subject = tuple[str, ...]
# The rules that hold a watch just now, each with its scenario's namespace.
Holds = Callable[[Call], Iterator[tuple[ActiveRule, str]]]


def subject_of(call: Call, query: Mapping[str, str]) -> Subject:
    """What a watch has in common with the list that it follows."""
    selectors = (query.get(name, "") for name in ("labelSelector", "fieldSelector"))
    return call.by, call.kind, call.namespace, *selectors


def resumes(query: Mapping[str, str]) -> bool:
    """Whether a watch goes on from a version, and does not begin with the whole state."""
    return query.get("resourceVersion", "0") not in ("", "0") and not _lists(query)


def _lists(query: Mapping[str, str]) -> bool:
    return query.get("sendInitialEvents") == "true"


class Stream:
    def __init__(
        self,
        call: Call,
        query: Mapping[str, str],
        source: aiohttp.ClientResponse,
        reply: web.StreamResponse,
        holds: Holds,
    ) -> None:
        self.call = call
        self.subject = subject_of(call, query)
        self._source = source
        self._reply = reply
        self._holds = holds
        self._listing = _lists(query)
        self._held = bytearray()
        self._emptied = asyncio.Event()
        self._ended = False
        self._passed_last = b""
        self._flushing: asyncio.Task[None] | None = None  # the loop alone would not keep it

    async def relay(self) -> None:
        try:
            async for chunk in self._source.content.iter_any():
                self._take(chunk)
                await self._flush()
                if self._ended or len(self._held) > MOST_HELD_BYTES:
                    return
        except aiohttp.ClientError:
            if not self._ended:
                raise
        while self._held:
            self._emptied.clear()
            await self._emptied.wait()

    async def release(self) -> None:
        """Pass on what is no longer held, without waiting for a client that may be frozen."""
        self._flushing = asyncio.create_task(self._flush())
        await asyncio.sleep(0)

    def end(self) -> None:
        """What it holds is lost."""
        self._ended = True
        self._held.clear()
        self._emptied.set()
        self._source.close()

    def _take(self, chunk: bytes) -> None:
        self._held += chunk
        for active, namespace in self._holding():
            if active.rule.does == "hold" and self._mentions(namespace, len(chunk)):
                active.hit()

    def _mentions(self, namespace: str, new_bytes: int) -> bool:
        """As a whole string of JSON or of protobuf, which may have begun in an earlier chunk."""
        name = namespace.encode()
        forms = b'"%s"' % name, b"\x1a%c%s" % (len(name), name)
        return any(each in self._held[-(new_bytes + len(each) - 1) :] for each in forms)

    def _holding(self) -> Iterator[tuple[ActiveRule, str]]:
        """Only a cut holds a list that comes as a watch, or no new process could start."""
        for active, namespace in self._holds(self.call):
            if not self._listing or active.rule.does == "cut off":
                yield active, namespace

    async def _flush(self) -> None:
        if self._ended or not self._held or any(self._holding()):
            return
        data = bytes(self._held)
        self._held.clear()
        self._emptied.set()
        if self._listing:
            self._listing = not self._ends_list(data)
        with contextlib.suppress(ConnectionError):  # its handler is being cancelled
            await self._reply.write(data)

    def _ends_list(self, data: bytes) -> bool:
        seen = self._passed_last + data
        self._passed_last = seen[-len(_LIST_END) :]
        return _LIST_END in seen
