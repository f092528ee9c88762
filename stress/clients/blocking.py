"""The Kubernetes client for code that doesn't use asyncio."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from stress.clients.kube import Kind, Kube, KubeError, Object

P = ParamSpec("P")
T = TypeVar("T")

REWATCH_S = 0.5


class BlockingKube:
    """Has the methods of `Kube`, run on a loop of its own. Threads may share one."""

    def __init__(self, kubeconfig: Path) -> None:
        self._closed: Future[Any] = Future()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._kube = self._blocking(Kube.from_kubeconfig)(str(kubeconfig))
        self.get = self._blocking(self._kube.get)
        self.list = self._blocking(self._kube.list)
        self.create = self._blocking(self._kube.create)
        self.replace = self._blocking(self._kube.replace)
        self.patch = self._blocking(self._kube.patch)
        self.apply = self._blocking(self._kube.apply)
        self.delete = self._blocking(self._kube.delete)
        self.request = self._blocking(self._kube.request)
        self.request_text = self._blocking(self._kube.request_text)

    def follow(
        self, kind: Kind, namespace: str, on_item: Callable[[Object], None]
    ) -> Callable[[], object]:
        """Pass on each object, now and as it changes, until the returned function is called.

        It ends in silence if the right to watch is lacking, and may pass an object on twice.
        """

        async def watch() -> None:
            while True:
                try:
                    async for _, item in self._kube.watch(kind, namespace, "", "0"):
                        on_item(item)
                except KubeError as error:
                    if error.status == 403:
                        return
                await asyncio.sleep(REWATCH_S)

        return asyncio.run_coroutine_threadsafe(watch(), self._loop).cancel

    def close(self) -> None:
        """Calls of other threads fail from now on, those under way included."""
        self._blocking(self._kube.close)()
        self._closed.set_result(None)
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _blocking(self, method: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
        def call(*args: P.args, **kwargs: P.kwargs) -> T:
            if not self._closed.done():
                answer = asyncio.run_coroutine_threadsafe(method(*args, **kwargs), self._loop)
                wait([answer, self._closed], return_when=FIRST_COMPLETED)
                if answer.done():
                    return answer.result()
            raise KubeError(0, "the run has ended")

        return call
