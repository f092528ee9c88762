"""One watch of all pods, shared by every session."""

from collections.abc import Callable

from stress.clients.kube import PODS, Kube, Object
from stress.clients.listwatch import ListWatch
from stress.observer.tasks import Tasks


class PodFeed:
    def __init__(self, kube: Kube, tasks: Tasks) -> None:
        # Each is called with the namespace in which a pod changed.
        self.listeners: set[Callable[[str], None]] = set()
        self._tasks = tasks
        self._watch = ListWatch(kube, PODS, self._changed)
        self.synced = self._watch.synced
        tasks.keep("the watch of pods", self._watch.run)

    def everywhere(self) -> list[Object]:
        return list(self._watch.objects.values())

    def within(self, namespace: str) -> list[Object]:
        return [pod for (home, _), pod in self._watch.objects.items() if home == namespace]

    def _changed(self, old: Object | None, new: Object | None) -> None:
        pod = new or old
        assert pod
        for listener in list(self.listeners):
            try:
                listener(pod["metadata"]["namespace"])
            except Exception as error:  # the other listeners must still hear of it
                self._tasks.report("following a pod", error)
