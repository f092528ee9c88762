"""What clients do to a cluster. Each workload has a check that reads the events it records."""

from collections.abc import Callable
from typing import Protocol

from stress.observer.recorder import Recorder
from stress.observer.watcher import Watcher


class Workload(Protocol):
    async def start(self) -> None:
        """Begin, when the cluster has first settled. It may be called again."""

    async def stop(self) -> None:
        """Send nothing more, and record what became of all that was sent. Likewise."""

    async def close(self) -> None:
        """End at once."""


# Each is made with the cluster's watcher, the recorder and the seed, and runs beside `keys`.
MakeWorkload = Callable[[Watcher, Recorder, int], Workload]
FURTHER_WORKLOADS: tuple[MakeWorkload, ...] = ()
