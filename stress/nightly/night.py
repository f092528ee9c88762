"""Which parts of a night have ended, so that an interrupted one can go on."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from stress.record.run_folder import broken

Stored = TypeVar("Stored", bound=BaseModel)

PAGE = "night.md"
MERGED = "merged"


class Heading(BaseModel):
    commit: str
    arguments: str  # a digest, since they may hold a password
    has_ended: bool = False


class Outcome(BaseModel):
    passed: bool
    seconds: float
    overran: bool = False


def read(file: Path, shape: type[Stored]) -> Stored | None:
    try:
        return shape.model_validate_json(file.read_bytes()) if file.exists() else None
    except ValidationError as error:
        raise broken(file, error) from error


def write(file: Path, stored: BaseModel) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_suffix(".draft")
    draft.write_text(stored.model_dump_json())
    draft.replace(file)


@dataclass(frozen=True)
class Night:
    folder: Path
    parts: list[str]

    @property
    def heading(self) -> Heading | None:
        return read(self._notes / "night.json", Heading)

    @property
    def due(self) -> list[str]:
        return [part for part in self.parts if not self.outcome(part)]

    def begin(self, heading: Heading) -> None:
        """Only an interrupted night that tests the same thing is taken up again."""
        if self.heading != heading:
            self.clear()
            write(self._notes / "night.json", heading)
        for part in self.due:
            self._remove(part)  # half a run would count as one that failed

    def end(self) -> None:
        if heading := self.heading:
            write(self._notes / "night.json", heading.model_copy(update={"has_ended": True}))

    def clear(self) -> None:
        for name in (*self.parts, MERGED, self._notes.name):
            self._remove(name)
        (self.folder / PAGE).unlink(missing_ok=True)

    def note(self, part: str, shard: str, outcome: Outcome) -> None:
        write(self._notes / part / f"{re.sub('[^0-9]+', '-', shard)}.json", outcome)

    def outcome(self, part: str) -> Outcome | None:
        """Of all its shards that have ended."""
        files = sorted((self._notes / part).glob("*.json"))
        if not (shards := list(filter(None, (read(file, Outcome) for file in files)))):
            return None
        return Outcome(
            passed=all(each.passed for each in shards),
            seconds=sum(each.seconds for each in shards),
            overran=any(each.overran for each in shards),
        )

    @property
    def _notes(self) -> Path:
        return self.folder / "parts"

    def _remove(self, name: str) -> None:
        shutil.rmtree(self.folder / name, ignore_errors=True)
