"""Everything that runs for one watched cluster."""

import asyncio

from stress.observer.protocol import SecretKey, Session, Watch
from stress.observer.recorder import Recorder
from stress.observer.resource import ResourceWatcher
from stress.observer.shared import Shared
from stress.observer.tasks import Tasks
from stress.observer.tls import Credentials, follow_secrets
from stress.observer.wal import WalScraper
from stress.observer.watcher import Watcher
from stress.observer.workloads import WORKLOADS
from stress.observer.workloads.interface import Workload, WorkloadContext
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
        context = WorkloadContext(self.watcher, recorder, session, watch, shared.dns)
        self._workloads: list[Workload] = [self.keys, *(make(context) for make in WORKLOADS)]
        self.earlier_credentials: Credentials | None = None  # from before a rotation
        self.resource = ResourceWatcher(watch, self._namespace, shared.kube, shared.feed, recorder)
        self.follow_pods()
        self.wal = WalScraper(self.watcher, recorder, shared.http)

    async def start(self) -> None:
        if self.watch.tls_sources:
            self._tasks.spawn("reading the client certificate", self._follow_credentials())
        if self.watch.password:
            self._tasks.spawn("reading the password", self._follow_password(self.watch.password))
        self._tasks.keep("the quorum watcher", self.watcher.run)
        self._tasks.keep("the scraping of metrics", self.wal.run)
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
        await self.wal.scrape()

    async def close(self) -> None:
        await asyncio.gather(*(each.close() for each in self._workloads))
        await self._tasks.stop()
        await self.watcher.close()

    async def _follow_credentials(self) -> None:
        watch = self.watch
        async for ca, certificate, key in follow_secrets(
            self._shared.kube, self._namespace, watch.tls_sources
        ):
            self.watcher.use_credentials(Credentials(ca, certificate, key, watch.tls_server_name))
            self.follow_pods()

    async def _follow_password(self, source: SecretKey) -> None:
        async for (password,) in follow_secrets(self._shared.kube, self._namespace, [source]):
            self.watcher.log_in_as(self.watch.user, password.decode())
