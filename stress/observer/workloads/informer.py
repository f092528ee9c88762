"""Lists the objects and watches them from there, going on where each connection left off."""

import asyncio
from contextlib import aclosing, suppress

from stress.clients.etcd import EtcdError
from stress.clients.etcd_store import COMPACTED, end_of
from stress.observer.endpoint import Endpoint
from stress.observer.recorder import Recorder
from stress.observer.routing import Rotation
from stress.observer.tasks import Tasks
from stress.observer.watcher import PROBE_TIMEOUT_S, Watcher
from stress.observer.workloads.values import digest
from stress.record.events import Listing, Watched

# So that every scenario has reconnections, and no silent member keeps the watch.
CONNECTION_S = 1.5
RETRY_S = 0.1
FINAL_PATIENCE_S = 8.0  # for the last list, and again for the watch to catch up


class Informer:
    def __init__(self, watcher: Watcher, recorder: Recorder, prefix: str, page_keys: int) -> None:
        self.tasks = Tasks(recorder.fail)
        self._watcher = watcher
        self._recorder = recorder
        self._prefix = prefix
        self._page_keys = page_keys
        self._lists, self._watches = Rotation(), Rotation()
        self._reached = 0

    def start(self) -> None:
        self.tasks.spawn("the watch", self._run())

    async def finish(self, last_write: int) -> None:
        """List once more, and give the watch the time to deliver all that is known of."""
        with suppress(TimeoutError):
            async with asyncio.timeout(FINAL_PATIENCE_S):
                listing = await self._list_until_done(final=True)
            due = max([last_write, *(changed for changed, _ in listing.objects.values())])
            async with asyncio.timeout(FINAL_PATIENCE_S):
                while self._reached < due:  # noqa: ASYNC110 - brief, and only here
                    await asyncio.sleep(RETRY_S / 10)
        await self.tasks.stop()

    async def list(self, final: bool = False) -> Listing | None:
        """Each page may come from another member, as it may behind a load balancer."""
        now, start, end = self._recorder.now(), self._prefix, end_of(self._prefix)
        listing = Listing(
            t=now, end=now, cluster=self._watcher.cluster, revision=0, objects={}, final=final
        )
        while voter := self._watcher.next_voter(self._lists):
            try:
                entries, listing.revision = await voter.client.get_range(
                    start,
                    end,
                    limit=self._page_keys,
                    revision=listing.revision,
                    timeout=PROBE_TIMEOUT_S,
                )
            except EtcdError:
                break
            for each in entries:
                key = each.key.removeprefix(self._prefix)
                listing.objects[key] = each.mod_revision, digest(each.value)
            if len(entries) < self._page_keys:
                listing.end = self._recorder.now()
                self._recorder.emit(listing)
                return listing
            start = entries[-1].key + "\0"
        return None

    async def _list_until_done(self, final: bool = False) -> Listing:
        while not (listing := await self.list(final)):  # noqa: ASYNC110 - it is a retry
            await asyncio.sleep(RETRY_S)
        return listing

    async def _run(self) -> None:
        while True:
            self._reached, relisted = (await self._list_until_done()).revision, True
            while True:
                voter = self._watcher.next_voter(self._watches)
                error = await self._watch_on(voter, relisted) if voter else "no voter"
                relisted = relisted and not voter
                if COMPACTED in error:
                    break
                if error:
                    await asyncio.sleep(RETRY_S)

    async def _watch_on(self, voter: Endpoint, relisted: bool) -> str:
        """Return the error that ended it, if one did."""
        prefix, client = self._prefix, voter.client
        watched = Watched(
            cluster=self._watcher.cluster,
            pod=voter.pod,
            after=self._reached,
            relisted=relisted,
            changes=[],
        )
        try:
            # Older releases mishandle a watch from a revision that the member has yet to reach.
            await client.get(prefix)
            async with (
                asyncio.timeout(CONNECTION_S),
                aclosing(client.watch(prefix, end_of(prefix), self._reached)) as batches,
            ):
                async for batch in batches:
                    for change in batch:
                        entry = change.entry
                        value = None if change.deleted else digest(entry.value)
                        key = entry.key.removeprefix(prefix)
                        watched.changes.append((entry.mod_revision, key, value))
                        self._reached = max(self._reached, entry.mod_revision)
        except TimeoutError:
            return ""
        except EtcdError as error:
            return str(error)
        finally:
            if watched.changes or relisted:
                watched.t = self._recorder.now()
                self._recorder.emit(watched)
        return "the member ended it"
