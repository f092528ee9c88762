"""The flags that scenarios ask for by marker. They stay until another scenario needs others."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from filelock import FileLock


class OperatorFlags:
    """Use it only during a turn. A scenario that has flags runs alone, so none sees a change."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / "operator-flags.json"
        self._lock = FileLock(folder / "operator-flags.lock")

    def ensure(self, wanted: Sequence[str], restart: Callable[[Sequence[str]], None]) -> None:
        """Others that have their turn wait here meanwhile."""
        with self._lock:
            present = self._file.read_text() if self._file.exists() else "[]"
            if present != json.dumps(wanted):
                self.forget()  # in case the restart fails, or this process dies
                restart(wanted)
                self._file.write_text(json.dumps(wanted))

    def forget(self) -> None:
        self._file.write_text("")
