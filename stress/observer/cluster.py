"""Everything that runs for one watched cluster."""

import asyncio

from stress.observer.protocol import Session, Watch
from stress.observer.recorder import Recorder
from stress.observer.resource import ResourceWatcher
from stress.observer.shared import Shared
from stress.observer.tasks import Tasks
from stress.observer.tls import await_credentials
from stress.observer.wal import WalScraper
from stress.observer.watcher import Watcher
from stress.observer.workloads import FURTHER_WORKLOADS, Workload
from stress.observer.workloads.keys import KeyWorkload, Tally


class WatchedCluster:
    def __init__(
        self, watch: Watch, session: Session, shared: Shared, recorder: Recorder, tally: Tally
    ) -> None:
        self.watch = watch
        self._namespace = session.namespace
        self._shared = shared
        self._tasks = Tasks(recorder.fail)
        self.watcher = Watcher(watch, recorder, self._tasks)
        self.keys = KeyWorkload(self.watcher, recorder, tally, session.seed)
        further = (make(self.watcher, recorder, session.seed) for make in FURTHER_WORKLOADS)
        self._workloads: list[Workload] = [self.keys, *further]
        self.resource = ResourceWatcher(watch, self._namespace, shared.kube, shared.feed, recorder)
        self.follow_pods()
        self._wal = WalScraper(self.watcher, recorder, shared.http)

    async def start(self) -> None:
        if self.watch.tls_sources:
            self._tasks.spawn("reading the client certificate", self._load_credentials())
        self._tasks.keep("the quorum watcher", self.watcher.run)
        self._tasks.keep("the scraping of metrics", self._wal.run)
        await self.resource.start(self._tasks)

    def follow_pods(self) -> None:
        self.watcher.follow(self._shared.feed.within(self._namespace))
        self.resource.record_budget()

    async def start_load(self) -> None:
        await asyncio.gather(*(each.start() for each in self._workloads))

    async def stop_load(self) -> None:
        await asyncio.gather(*(each.stop() for each in self._workloads))

    async def finish(self) -> None:
        await self.stop_load()
        await self._wal.scrape()

    async def close(self) -> None:
        await asyncio.gather(*(each.close() for each in self._workloads))
        await self._tasks.stop()
        await self.watcher.close()

    async def _load_credentials(self) -> None:
        kube = self._shared.kube
        self.watcher.credentials = await await_credentials(kube, self._namespace, self.watch)
        self.follow_pods()
