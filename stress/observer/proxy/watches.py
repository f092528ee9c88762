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

    async def relay(self) -> None:
        try:
            async for chunk in self._source.content.iter_any():
                self._held += chunk
                for active, namespace in self._holds(self.call):
                    # A namespace's name reads the same in every encoding.
                    if active.rule.does == "hold" and namespace.encode() in chunk:
                        active.hit()
                await self.flush()
                if self._ended or len(self._held) > MOST_HELD_BYTES:
                    return
        except aiohttp.ClientError:
            if not self._ended:
                raise
        while self._held:
            self._emptied.clear()
            await self._emptied.wait()

    async def flush(self) -> None:
        """A list that comes as a watch is not held, or no new process could start."""
        if self._ended or not self._held or (any(self._holds(self.call)) and not self._listing):
            return
        data = bytes(self._held)
        self._held.clear()
        self._emptied.set()
        self._listing = self._listing and _LIST_END not in data
        with contextlib.suppress(ConnectionError):  # its handler is being cancelled
            await self._reply.write(data)

    def end(self) -> None:
        """What it holds is lost."""
        self._ended = True
        self._held.clear()
        self._emptied.set()
        self._source.close()
