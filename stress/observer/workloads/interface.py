"""What a workload is given, and what it must do."""

from dataclasses import dataclass
from typing import Protocol

from stress.observer.names import ClusterDns
from stress.observer.protocol import Session, Watch
from stress.observer.recorder import Recorder
from stress.observer.watcher import Watcher


@dataclass(frozen=True, slots=True)
class WorkloadContext:
    watcher: Watcher
    recorder: Recorder
    session: Session
    watch: Watch
    dns: ClusterDns | None


class Workload(Protocol):
    async def start(self) -> None:
        """Begin, when the cluster has first settled. It may be called again."""

    async def stop(self) -> None:
        """Send nothing more, and record what became of all that was sent. Likewise."""

    async def close(self) -> None:
        """End at once."""
