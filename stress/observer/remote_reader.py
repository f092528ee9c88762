"""Asks the samplers of a DaemonSet for their cgroups, and puts the observer's time on them."""

import asyncio
import itertools
import json
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from stress.clients.kube import Object
from stress.observer import node_sampler
from stress.observer.cgroups import CgroupReading, CgroupSettings
from stress.observer.objects import dig
from stress.observer.reader import NODE_PREFIX, Snapshot

ANSWER_TIMEOUT_S = 2.0
# A counter was read somewhere between the question and the answer.
SLOWEST_TIMELY_ROUND_S = 0.1


@dataclass(frozen=True)
class _Line:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    # New with each connection, or what a node used while unheard would show as one burst.
    node_key: str


class RemoteReader:
    """Only the nodes that hold a wanted pod are asked."""

    def __init__(self, sampler_pods: Callable[[], Iterable[Object]], token: str) -> None:
        self._sampler_pods = sampler_pods
        self._token = token
        self._lines: dict[str, _Line] = {}
        self._numbers = itertools.count()

    async def read(self, pods: Mapping[str, str]) -> Snapshot:
        nodes = set(pods.values())
        for node in self._lines.keys() - nodes:
            self._lines.pop(node).writer.close()
        began = time.monotonic()
        snapshot = Snapshot(began)
        await asyncio.gather(*(self._ask(node, pods, snapshot) for node in nodes))
        took = time.monotonic() - began
        snapshot.at, snapshot.timely = began + took / 2, took <= SLOWEST_TIMELY_ROUND_S
        return snapshot

    async def _ask(self, node: str, pods: Mapping[str, str], snapshot: Snapshot) -> None:
        request = {"token": self._token, "pods": [uid for uid in pods if pods[uid] == node]}
        line = self._lines.pop(node, None)
        try:
            async with asyncio.timeout(ANSWER_TIMEOUT_S):
                line = line or await self._connect(node)
                line.writer.write(json.dumps(request).encode() + b"\n")
                reply = json.loads(await line.reader.readuntil())
            self._lines[node] = line
        except (OSError, EOFError) as error:
            snapshot.silent[node] = str(error) or f"no answer in {ANSWER_TIMEOUT_S:g} s"
            return
        finally:
            if line and node not in self._lines:  # a late answer would pass for the next one
                line.writer.close()
        own = {NODE_PREFIX: line.node_key}
        for key, reading in reply["readings"].items():
            snapshot.readings[own.get(key, key)] = CgroupReading(**reading)
        for key, settings in reply["settings"].items():
            snapshot.settings[own.get(key, key)] = CgroupSettings(**settings)

    async def _connect(self, node: str) -> _Line:
        for pod in self._sampler_pods():
            if dig(pod, "spec.nodeName") == node and dig(pod, "status.phase") == "Running":
                streams = await asyncio.open_connection(
                    pod["status"]["podIP"], node_sampler.PORT, limit=1 << 22
                )
                return _Line(*streams, f"{NODE_PREFIX}{next(self._numbers)}")
        raise ConnectionError("none runs there")
