"""Notices when the observer, the disk or the host stands still, and tells every session."""

import asyncio
import os
import tempfile
import time
from pathlib import Path
from typing import IO, Literal

from stress.observer.recorder import Recorder
from stress.observer.tasks import Tasks, ticks, until_tick
from stress.record.events import STALL_S, Disk, Stall

LAG_PERIOD_S = 0.05
FSYNC_PERIOD_S = 0.25
STEAL_PERIOD_S = 0.25
_BLOCK = bytes(4096)
_CLOCK_TICKS = os.sysconf("SC_CLK_TCK")


def parse_steal(stat: bytes) -> dict[bytes, float]:
    """Seconds that the hypervisor has kept from each CPU, from /proc/stat."""
    rows = (line.split() for line in stat.splitlines() if line[:3] == b"cpu" and line[3:4] != b" ")
    return {row[0]: int(row[8]) / _CLOCK_TICKS for row in rows if len(row) > 8}


class StallProbes:
    def __init__(self, probe_dir: Path | None, tasks: Tasks) -> None:
        """Without `probe_dir`, its disk and host aren't the members', and excuse nothing."""
        self.recorders: set[Recorder] = set()
        self._probe_dir = probe_dir
        self._wake_due = time.monotonic()
        self._fsync_began: float | None = None
        self._slowest_fsync: float | None = None
        tasks.keep("the probe of the observer's lag", self._watch_lag)
        if probe_dir:
            tasks.keep("the probe of the disk", self._watch_disk)
            tasks.keep("the report of the disk", self._report_disk)
            tasks.keep("the probe of the host", self._watch_steal)

    def finish(self, recorder: Recorder) -> None:
        """Record the stalls that are still going on, which the session would never hear of."""
        self.recorders.discard(recorder)
        now, began = time.monotonic(), self._fsync_began
        if now - self._wake_due > STALL_S:
            _tell({recorder}, "observer", self._wake_due, now, "its loop was still late")
        if began is not None and now - began > STALL_S:
            _tell({recorder}, "disk", began, now, "an fsync had still not returned")

    async def _watch_lag(self) -> None:
        while True:
            delay = until_tick(LAG_PERIOD_S)
            self._wake_due = time.monotonic() + delay
            await asyncio.sleep(delay)
            now = time.monotonic()
            if (lag := now - self._wake_due) > STALL_S:
                detail = f"its loop ran {lag * 1000:.0f} ms late"
                _tell(self.recorders, "observer", self._wake_due, now, detail)

    async def _watch_disk(self) -> None:
        with tempfile.TemporaryFile(dir=self._probe_dir, buffering=0) as file:
            async for _ in ticks(FSYNC_PERIOD_S):
                if not self.recorders:
                    continue
                began, ended = await asyncio.to_thread(self._fsync, file)
                self._slowest_fsync = max(self._slowest_fsync or 0.0, ended - began)
                if ended - began > STALL_S:
                    detail = f"an fsync took {(ended - began) * 1000:.0f} ms"
                    _tell(self.recorders, "disk", began, ended, detail)

    def _fsync(self, file: IO[bytes]) -> tuple[float, float]:
        self._fsync_began = began = time.monotonic()
        try:
            os.pwrite(file.fileno(), _BLOCK, 0)
            os.fsync(file.fileno())
            return began, time.monotonic()
        finally:
            self._fsync_began = None

    async def _report_disk(self) -> None:
        async for _ in ticks(1.0):
            slowest, self._slowest_fsync = self._slowest_fsync, None
            if (began := self._fsync_began) is not None:
                slowest = max(slowest or 0.0, time.monotonic() - began)
            if slowest is not None:
                for recorder in self.recorders:
                    recorder.emit(Disk(t=recorder.now(), fsync_ms=round(slowest * 1000, 2)))

    async def _watch_steal(self) -> None:
        stat = os.open("/proc/stat", os.O_RDONLY)
        try:
            before: dict[bytes, float] = {}
            began = time.monotonic()
            async for _ in ticks(STEAL_PERIOD_S):
                now, steal = time.monotonic(), parse_steal(os.pread(stat, 1 << 16, 0))
                stolen = max((s - before.get(cpu, s) for cpu, s in steal.items()), default=0.0)
                if stolen > STALL_S:
                    detail = f"the hypervisor took {stolen * 1000:.0f} ms from a CPU"
                    # The kernel counts steal only once the CPU is back, so it may reach further.
                    _tell(self.recorders, "host", min(began, now - stolen), now, detail)
                began, before = now, steal
        finally:
            os.close(stat)


def _tell(
    recorders: set[Recorder],
    source: Literal["observer", "disk", "host"],
    began: float,
    ended: float,
    detail: str,
) -> None:
    for recorder in recorders:
        t, end = recorder.at(began), recorder.at(ended)
        if end > t:
            recorder.emit(Stall(t=t, end=end, source=source, detail=detail))
