"""The watches of pods, shared by every session."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from stress.clients.kube import PODS, Kube, Object
from stress.clients.listwatch import ListWatch
from stress.observer.tasks import Tasks


class PodFeed:
    """One watch of all pods, or in a cluster that isn't ours, one for each followed namespace."""

    def __init__(self, kube: Kube, tasks: Tasks, whole_cluster: bool) -> None:
        # Each is called with the namespace in which a pod changed.
        self.listeners: set[Callable[[str], None]] = set()
        self._kube = kube
        self._tasks = tasks
        self._watches: dict[str | None, ListWatch] = {}
        self._running: dict[str | None, asyncio.Task[None]] = {}
        self._followers: Counter[str] = Counter()
        if whole_cluster:
            self._start(None)

    @contextmanager
    def following(self, namespace: str) -> Iterator[asyncio.Event]:
        """The event is set once the namespace's pods are known."""
        if None in self._watches:
            yield self._watches[None].synced
            return
        if not self._followers[namespace]:
            self._start(namespace)
        self._followers[namespace] += 1
        try:
            yield self._watches[namespace].synced
        finally:
            self._followers[namespace] -= 1
            if not self._followers[namespace]:
                del self._followers[namespace], self._watches[namespace]
                self._running.pop(namespace).cancel()

    def everywhere(self) -> list[Object]:
        return [pod for watch in self._watches.values() for pod in watch.objects.values()]

    def within(self, namespace: str) -> list[Object]:
        return [pod for pod in self.everywhere() if pod["metadata"]["namespace"] == namespace]

    def _start(self, namespace: str | None) -> None:
        watch = ListWatch(self._kube, PODS, self._changed, namespace=namespace)
        self._watches[namespace] = watch
        self._running[namespace] = self._tasks.keep("the watch of pods", watch.run)

    def _changed(self, old: Object | None, new: Object | None) -> None:
        pod = new or old
        assert pod
        for listener in list(self.listeners):
            try:
                listener(pod["metadata"]["namespace"])
            except Exception as error:  # the other listeners must still hear of it
                self._tasks.report("following a pod", error)
