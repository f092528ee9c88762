"""What all sessions have in common."""

from pathlib import Path

import aiohttp

from stress.clients.kube import Kube
from stress.observer.names import ClusterDns
from stress.observer.pods import PodFeed
from stress.observer.proxy.server import Proxy
from stress.observer.recorder import FLUSH_PERIOD_S, Recorder
from stress.observer.sampler import ReadCgroups, Sampler
from stress.observer.stalls import StallProbes
from stress.observer.tasks import Tasks, ticks


class Shared:
    def __init__(
        self, kube: Kube, read_cgroups: ReadCgroups, probe_dir: Path | None, whole_cluster: bool
    ) -> None:
        self.kube = kube
        self.proxy: Proxy | None = None
        self.dns: ClusterDns | None = None
        self.recorders: set[Recorder] = set()
        self.sampler = Sampler(read_cgroups)
        self.tasks = Tasks(self._fail_all)
        self.feed = PodFeed(kube, self.tasks, whole_cluster)
        self.stalls = StallProbes(probe_dir, self.tasks)
        # No connection is kept: its pod may be gone by the next request.
        self.http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(force_close=True, limit=0), read_bufsize=1 << 18
        )
        self.tasks.keep("the cgroup sampler", self.sampler.run)
        self.tasks.keep("the sending of events", self._flush)

    async def close(self) -> None:
        await self.tasks.stop()
        await self.http.close()
        if self.proxy:
            await self.proxy.close()

    async def _flush(self) -> None:
        async for _ in ticks(FLUSH_PERIOD_S):
            for recorder in self.recorders:
                recorder.flush()

    def _fail_all(self, detail: str) -> None:
        for recorder in self.recorders:
            recorder.fail(detail)
