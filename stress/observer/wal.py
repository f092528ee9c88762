"""etcd's WAL fsync times, from one histogram of its metrics."""

import asyncio
import math
import re
from dataclasses import dataclass, field
from typing import Any

import aiohttp

from stress.observer.endpoint import Endpoint
from stress.observer.recorder import Recorder
from stress.observer.tasks import ticks
from stress.observer.watcher import Watcher
from stress.record.events import WAL_FSYNC_PERIOD_S, WalFsync

TIMEOUT_S = 1.0

_NAME = b"\netcd_disk_wal_fsync_duration_seconds_"
_SAMPLE = re.compile(_NAME + rb'(?:bucket\{le="([^"]+)"\}|(sum|count)) (\S+)')


@dataclass(frozen=True, slots=True)
class Histogram:
    count: int = 0
    total_s: float = 0.0
    buckets: dict[float, int] = field(default_factory=dict)  # cumulative, by upper bound


def parse_histogram(page: bytes) -> Histogram | None:
    """Parsing the whole page, of some 1,500 lines, would cost more than the load does."""
    buckets, totals = {}, {}
    try:
        for bound, total, value in _SAMPLE.findall(page):
            if bound:
                buckets[float(bound)] = int(float(value))
            else:
                totals[total] = float(value)
        return Histogram(int(totals[b"count"]), totals[b"sum"], buckets)
    except (KeyError, ValueError):
        return None


def fsyncs_between(old: Histogram, new: Histogram, cluster: str, pod: str) -> WalFsync | None:
    if new.count < old.count or new.total_s < old.total_s:  # the member restarted
        old = Histogram()
    if not (count := new.count - old.count):
        return None
    holding_all = (b for b, n in new.buckets.items() if n - old.buckets.get(b, 0) >= count)
    bound = min(holding_all, default=math.inf)
    return WalFsync(
        cluster=cluster,
        pod=pod,
        count=count,
        total_ms=round((new.total_s - old.total_s) * 1000, 3),
        slowest_under_ms=None if math.isinf(bound) else round(bound * 1000, 3),
    )


class WalScraper:
    def __init__(self, watcher: Watcher, recorder: Recorder, http: aiohttp.ClientSession) -> None:
        self._watcher = watcher
        self._recorder = recorder
        self._http = http
        # By process: a pod's uid and its restarts.
        self._previous: dict[tuple[str, int], Histogram] = {}
        self._older_than_watch = {
            (p.uid, p.restarts) for p in watcher.roster.pods.values() if p.ready
        }
        self._scraping = asyncio.Lock()

    async def run(self) -> None:
        await self.scrape()
        async for _ in ticks(WAL_FSYNC_PERIOD_S):
            await self.scrape()

    async def scrape(self) -> None:
        async with self._scraping:
            await asyncio.gather(*map(self._scrape_one, self._watcher.endpoints.values()))

    async def _scrape_one(self, endpoint: Endpoint) -> None:
        pod = self._watcher.roster.pods.get(endpoint.pod)
        if not pod or not (new := parse_histogram(await self.metrics_of(endpoint))):
            return
        process = endpoint.uid, pod.restarts
        first = new if process in self._older_than_watch else Histogram()
        old, self._previous[process] = self._previous.get(process, first), new
        if event := fsyncs_between(old, new, self._watcher.cluster, endpoint.pod):
            event.t = self._recorder.now()
            self._recorder.emit(event)

    async def metrics_of(self, endpoint: Endpoint) -> bytes:
        """Empty if the member gives none."""
        tls: dict[str, Any] = {}
        if credentials := self._watcher.credentials:
            name = credentials.for_pod(endpoint.pod, endpoint.ip).server_name
            tls = {"ssl": credentials.context, "server_hostname": name}
        try:
            async with self._http.get(
                f"{'https' if tls else 'http'}://{endpoint.address}/metrics",
                headers={"Accept-Encoding": "identity"},  # spares the member's CPU
                timeout=aiohttp.ClientTimeout(total=TIMEOUT_S),
                allow_redirects=False,
                **tls,
            ) as response:
                return await response.read()
        except (aiohttp.ClientError, OSError):
            return b""
