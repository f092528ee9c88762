"""Notes of the scenarios under way, so that the next one can clear up after a dead worker.

A worker keeps its note locked, and removes it when its scenario has left nothing behind.
"""

import fcntl
import json
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock

from stress.locks import try_lock


@dataclass(frozen=True)
class Note:
    node_id: str
    namespace: str
    alone: bool


class InFlight:
    """Use it only during a turn."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._folder = folder
        self._lock = FileLock(folder / "notes.lock")

    @contextmanager
    def noted(self, note: Note) -> Iterator[None]:
        draft = self._folder / uuid.uuid4().hex
        with draft.open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            print(json.dumps(asdict(note)), file=file, flush=True)
            path = draft.rename(draft.with_suffix(".json"))
            try:
                yield
            finally:
                with self._lock:
                    path.unlink()

    def clear_abandoned(self, clear: Callable[[Note], None]) -> None:
        """Others that have their turn wait here meanwhile, so none meets what is left."""
        with self._lock:
            for path in self._folder.glob("*.json"):
                with path.open() as file:
                    note = Note(**json.load(file))
                    # We could have no turn beside a live one that runs alone.
                    if note.alone or try_lock(file):
                        clear(note)
                        path.unlink()
