"""A cache of objects that follows the API server through 410s, dead connections and restarts.

The library's informer fails on custom resources, and its watch neither relists nor times out.
"""

import asyncio
import logging
import random
import time
from collections.abc import Callable

from stress.clients.kube import Kind, Kube, KubeError, Object

log = logging.getLogger(__name__)

FIRST_RETRY_S = 0.1
LONGEST_RETRY_S = 3.0

Key = tuple[str, str]  # namespace, name
OnChange = Callable[[Object | None, Object | None], None]  # old, new


def key_of(item: Object) -> Key:
    return item["metadata"].get("namespace", ""), item["metadata"]["name"]


class ListWatch:
    """While `run` runs, `objects` is current and `on_change` hears of each difference."""

    def __init__(
        self,
        kube: Kube,
        kind: Kind,
        on_change: OnChange,
        *,
        namespace: str | None = None,
        selector: str = "",
        keep: Callable[[Object], bool] = lambda item: True,  # for what no selector can express
    ) -> None:
        self.objects: dict[Key, Object] = {}
        self.synced = asyncio.Event()
        self._kube = kube
        self._kind = kind
        self._on_change = on_change
        self._namespace = namespace
        self._selector = selector
        self._keep = keep

    async def run(self) -> None:
        delay = FIRST_RETRY_S
        while True:
            started = time.monotonic()
            try:
                version = await self._relist()
                while True:
                    version = await self._follow(version)
                    await asyncio.sleep(FIRST_RETRY_S)  # a server that hangs up at once
            except KubeError as error:
                if time.monotonic() - started > LONGEST_RETRY_S:
                    delay = FIRST_RETRY_S
                log.warning("listing %s again: %s", self._kind.plural, error)
                await asyncio.sleep(delay * random.uniform(0.5, 1))
                delay = min(delay * 2, LONGEST_RETRY_S)

    async def _relist(self) -> str:
        page = await self._kube.request(
            "GET", self._kind.path(self._namespace), params={"labelSelector": self._selector}
        )
        listed = {key_of(item): item for item in page["items"] or []}
        for key in self.objects.keys() - listed.keys():
            self._forget(key)
        for item in listed.values():
            self._store(item)
        self.synced.set()
        return str(page["metadata"]["resourceVersion"])

    async def _follow(self, version: str) -> str:
        changes = self._kube.watch(self._kind, self._namespace, self._selector, version)
        async for change, item in changes:
            version = item["metadata"]["resourceVersion"]
            if change == "DELETED":
                self._forget(key_of(item))
            elif change != "BOOKMARK":
                self._store(item)
        return version

    def _store(self, item: Object) -> None:
        if not self._keep(item):
            self._forget(key_of(item))
            return
        item["metadata"].pop("managedFields", None)  # a third of a pod's size, and never read
        old = self.objects.get(key_of(item))
        if old and old["metadata"]["resourceVersion"] == item["metadata"]["resourceVersion"]:
            return
        if old and old["metadata"].get("uid") != item["metadata"].get("uid"):
            self._forget(key_of(item))  # deleted and made again between two lists
            old = None
        self.objects[key_of(item)] = item
        self._on_change(old, item)

    def _forget(self, key: Key) -> None:
        if old := self.objects.pop(key, None):
            self._on_change(old, None)
