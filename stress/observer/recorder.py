"""A session's clock, and the way out for its events."""

import asyncio
import dataclasses
import logging
import time

from stress.record.codec import encode
from stress.record.events import Event, Expectation

log = logging.getLogger(__name__)

FLUSH_PERIOD_S = 0.25
MOST_UNREAD_BYTES = 64 << 20


class Recorder:
    """Never waits for the reader. One that falls too far behind is cut off."""

    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self.started = time.time()
        self._origin = time.monotonic()
        self._writer = writer
        self._lines: list[str] = []
        self._latest: dict[tuple[type[Event], str], Event] = {}
        self._failures: set[str] = set()

    def now(self) -> float:
        return time.monotonic() - self._origin

    def at(self, monotonic: float) -> float:
        return max(0.0, monotonic - self._origin)

    def emit(self, event: Event) -> None:
        self._lines.append(encode(event))

    def emit_if_changed(self, subject: str, event: Event) -> None:
        """Stamp and record `event`, unless it is what was last said of `subject`."""
        key = type(event), subject
        if self._latest.get(key) != event:
            self._latest[key] = event
            self.emit(dataclasses.replace(event, t=self.now()))

    def fail(self, detail: str) -> None:
        """Keep the scenario from passing: part of the observer did not work."""
        if detail not in self._failures:
            self._failures.add(detail)
            self.emit(
                Expectation(t=self.now(), name="observer", verdict="inconclusive", detail=detail)
            )

    def reply(self, line: str) -> None:
        self._lines.append(line)
        self.flush()

    def flush(self) -> None:
        lines, self._lines = self._lines, []
        transport = self._writer.transport
        if not lines or transport.is_closing():
            return
        if transport.get_write_buffer_size() > MOST_UNREAD_BYTES:
            log.error("dropping a session whose harness has stopped reading")
            transport.abort()
        else:
            transport.write(("\n".join(lines) + "\n").encode())

    async def drain(self) -> None:
        """Let bulk work go at the reader's pace."""
        self.flush()
        await self._writer.drain()
