"""The secret values that a process has met, and where a text holds one in any spelling."""

import base64
import json
import os
import re
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, quote_plus

from stress.record.secret_patterns import Span

SHORTEST = 8
_SHORTEST_LINE = 16  # of a value that has several
_PIECE = 16

# Masking these everywhere would hide more of the evidence than of any secret.
_ORDINARY = re.compile(
    r"v?[\d.:-]+|(/[a-z0-9._-]+)+/?|\$[({].*|\$[A-Z_]+|\[redacted\]|-----[A-Z ]+-----"
    r"|(?i:password|disabled|localhost|kubernetes|operator|inconclusive|known-failure)"
)


class SecretValues:
    """Threads may share one."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._values: set[str] = set()
        self._names: set[str] = set()
        self._short: set[str] = set()
        # A long spelling is filed under each piece that starts among its first `_PIECE`
        # characters. Wherever it stands in a text, one of them starts at a multiple of `_PIECE`.
        # So the keys of a hundred scenarios cost a search no more than one key does.
        self._long: defaultdict[str, list[str]] = defaultdict(list)
        self._shared: Path | None = None

    def add(self, value: str) -> None:
        """Bytes that are not UTF-8 come as `surrogateescape` gives them."""
        with self._lock:
            if self._file_away(value):
                self._publish([value])

    def add_names(self, *names: str) -> None:
        """A value is not found where it is one of these, or part of one."""
        with self._lock:
            self._names.update(names)

    def is_name(self, text: str) -> bool:
        return text in self._names

    def exchange(self, file: Path) -> None:
        """Learn what other processes put in the file, and from now on add to it."""
        with self._lock:
            if file != self._shared:
                self._shared = file
                self._publish(list(self._values))
            with suppress(OSError):
                for line in file.read_bytes().splitlines():
                    with suppress(ValueError):  # another process is still writing it
                        self._file_away(json.loads(line))

    def find(self, text: str) -> Iterator[Span]:
        with self._lock:
            spellings = set(self._short)
            for at in range(0, len(text) if self._long else 0, _PIECE):
                spellings.update(self._long.get(text[at : at + _PIECE], ()))
            present = {
                each: [name for name in self._names if each in name]
                for each in spellings
                if each in text
            }
        for spelling, names in present.items():
            at = text.find(spelling)
            while at >= 0:
                starts = ((name, at - name.index(spelling)) for name in names)
                if not any(start >= 0 and text.startswith(name, start) for name, start in starts):
                    yield at, at + len(spelling)
                at = text.find(spelling, at + len(spelling))

    def _file_away(self, value: str) -> bool:
        """Whether it is new, and fit to be masked."""
        bare = value.strip()
        if value in self._values or len(bare) < SHORTEST or _ORDINARY.fullmatch(bare):
            return False
        self._values.add(value)
        for spelling in {*_spellings(value), *_spellings(bare), *_lines(bare)}:
            if len(spelling) >= 2 * _PIECE:
                for at in range(_PIECE):
                    self._long[spelling[at : at + _PIECE]].append(spelling)
            elif len(spelling) >= SHORTEST:
                self._short.add(spelling)
        return True

    def _publish(self, values: list[str]) -> None:
        if self._shared and values:
            with suppress(OSError):  # this process masks them in any case
                file = os.open(self._shared, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
                with os.fdopen(file, "wb", buffering=0) as stream:
                    stream.write("".join(f"{json.dumps(each)}\n" for each in values).encode())


def _lines(value: str) -> Iterator[str]:
    """A log stamps each line of a key with a time, and an excerpt may hold only some."""
    for line in map(str.strip, value.splitlines()):
        if len(line) >= _SHORTEST_LINE and not _ORDINARY.fullmatch(line):
            yield line


def _spellings(value: str) -> Iterator[str]:
    try:
        raw = value.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        raw = value.encode(errors="replace")
    yield from (value, raw.decode(errors="replace"), raw.hex())
    yield from (repr(value)[1:-1], repr(raw)[2:-1], value.replace("'", "'\"'\"'"))
    yield from (quote(raw), quote(raw, safe=""), quote_plus(raw), quote(raw, safe="$&+,;="))
    yield " ".join(map(str, raw))  # as Go prints a Secret
    in_json = json.dumps(value, ensure_ascii=False)[1:-1]
    in_go_json = re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", in_json)
    for once in (in_json, in_go_json, json.dumps(value)[1:-1]):
        yield from (once, json.dumps(once, ensure_ascii=False)[1:-1])
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(raw).decode()
        # Inside something longer, such as `user:password`: the letters that depend on it alone.
        for before, first in enumerate((0, 2, 3)):
            yield encode(bytes(before) + raw).decode()[first : (before + len(raw)) * 4 // 3]
