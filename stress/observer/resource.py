"""Records what the operator publishes about a cluster: its status and its disruption budget."""

import asyncio

from stress.clients.kube import BUDGETS, Kind, Kube, Object
from stress.clients.listwatch import ListWatch
from stress.observer.objects import budget_event, resource_status
from stress.observer.pods import PodFeed
from stress.observer.protocol import Watch
from stress.observer.recorder import Recorder
from stress.observer.tasks import Tasks
from stress.observer.wire import CallRefused
from stress.record.events import ResourceEdit

LIST_TIMEOUT_S = 15.0


class ResourceWatcher:
    def __init__(
        self, watch: Watch, namespace: str, kube: Kube, feed: PodFeed, recorder: Recorder
    ) -> None:
        self.uid = ""  # of the resource, once it has been seen
        self._watch = watch
        self._namespace = namespace
        self._feed = feed
        self._recorder = recorder
        kind = Kind(watch.api_version, watch.plural)
        self._resources = ListWatch(kube, kind, self._resource_changed, namespace=namespace)
        self._budgets = ListWatch(
            kube, BUDGETS, lambda old, new: self.record_budget(), namespace=namespace
        )

    async def start(self, tasks: Tasks) -> None:
        if self._watch.plural:
            tasks.keep("the watch of the resource", self._resources.run)
        tasks.keep("the watch of disruption budgets", self._budgets.run)
        try:
            async with asyncio.timeout(LIST_TIMEOUT_S):
                if self._watch.plural:
                    await self._resources.synced.wait()
                await self._budgets.synced.wait()
        except TimeoutError:
            watch = self._watch
            resources = f"{watch.plural} of {watch.api_version}, or " if watch.plural else ""
            raise CallRefused(
                f"can't list {resources}disruption budgets: is the CRD installed, and the API"
                " server up?"
            ) from None
        self.record_budget()

    def record_budget(self) -> None:
        if not self._budgets.synced.is_set():
            return
        pods = self._feed.within(self._namespace)
        if event := budget_event(self._watch, self._budgets.objects.values(), pods):
            self._recorder.emit_if_changed(self._watch.cluster, event)

    def _resource_changed(self, old: Object | None, new: Object | None) -> None:
        resource, cluster = new or old, self._watch.cluster
        if resource and resource["metadata"]["name"] == (self._watch.resource_name or cluster):
            event = resource_status(new or {}, cluster, self._watch.status)
            self._recorder.emit_if_changed(cluster, event)
            metadata = resource["metadata"]
            self.uid = metadata["uid"]
            deleted = not new or "deletionTimestamp" in metadata
            edit = ResourceEdit(
                cluster=cluster, generation=metadata.get("generation", 0), deleted=deleted
            )
            self._recorder.emit_if_changed(cluster, edit)
