"""The lines that a scenario's pods logged around given moments."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from stress.record.redaction import redact

WINDOW_S = 10.0
# For each log, so that a chatty member cannot crowd out the operator.
_LINES_BEFORE = 8
_LINES_AFTER = 4
_LONGEST_LINE = 600


@dataclass(frozen=True, slots=True)
class LogLine:
    t: float
    source: str
    text: str


def lines_around(
    logs: Iterable[Path], started: float, moments: Sequence[float]
) -> list[list[LogLine]]:
    """For each moment, the nearest lines of all logs in order. `started` is Unix time at t = 0."""
    excerpts: list[list[LogLine]] = [[] for _ in moments]
    for log in logs if moments else ():
        before: list[deque[LogLine]] = [deque(maxlen=_LINES_BEFORE) for _ in moments]
        after: list[list[LogLine]] = [[] for _ in moments]
        for line in _read(log, started):
            for moment, earlier, later in zip(moments, before, after, strict=True):
                if moment - WINDOW_S <= line.t <= moment:
                    earlier.append(line)
                elif moment < line.t <= moment + WINDOW_S and len(later) < _LINES_AFTER:
                    later.append(line)
        for excerpt, earlier, later in zip(excerpts, before, after, strict=True):
            excerpt += map(_fit_to_show, [*earlier, *later])
    return [sorted(excerpt, key=lambda line: line.t) for excerpt in excerpts]


def _read(log: Path, started: float) -> Iterator[LogLine]:
    source, t, within_key = log.stem, None, False
    with log.open(encoding="utf-8", errors="replace") as file:
        for text in file:
            stamp, _, rest = text.partition(" ")
            # A line with no time of its own continues the one before.
            if (unix := _unix_time(stamp)) is not None:
                t, text = unix - started, rest
            if t is not None and not within_key:
                yield LogLine(t, source, text.rstrip())
            # An excerpt may start in the middle of a key, where nothing shows that it is one.
            if "PRIVATE KEY-----" in text:
                within_key = text.rfind("-----BEGIN") > text.rfind("-----END")


def _unix_time(stamp: str) -> float | None:
    if stamp[10:11] != "T":
        return None
    try:
        moment = datetime.fromisoformat(stamp.strip())
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _fit_to_show(line: LogLine) -> LogLine:
    text = redact(line.text)
    return replace(line, text=text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}…")
