"""A run's folder: `summary.json`, and a folder of evidence for each scenario."""

import hashlib
import json
import math
import os
import re
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self

from filelock import FileLock
from pydantic import TypeAdapter, ValidationError

from stress.record import FORMAT, RecordError
from stress.record.redaction import redact_record
from stress.record.summary import ScenarioResult, Summary

SUMMARY = "summary.json"
EVENTS = "events.jsonl"
LATEST = "latest"

_SUMMARY_SHAPE = TypeAdapter(Summary)


@dataclass(frozen=True, slots=True)
class RunFolder:
    path: Path

    @classmethod
    def create(cls, reports: Path, summary: Summary) -> Self:
        """Starts a new run under `reports`, and points `reports/latest` at it."""
        run = cls.create_at(_claim_name(reports), summary)
        _point_latest_at(run.path)
        return run

    @classmethod
    def create_at(cls, path: Path, summary: Summary) -> Self:
        path.mkdir(parents=True, exist_ok=True)
        run = cls(path.resolve())
        run._write(summary)
        return run

    @classmethod
    def open(cls, path: Path) -> Self:
        # Resolved, so that `latest` moving on does not move this run.
        run = cls(Path(os.path.realpath(path)))
        run.summary()
        return run

    def summary(self) -> Summary:
        file = self.path / SUMMARY
        try:
            data = json.loads(file.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            raise RecordError(
                f"{self.path} is not a run: it has no {SUMMARY}. "
                "Name a run's folder, such as reports/latest."
            ) from None
        except (OSError, ValueError) as error:
            raise RecordError(f"{file} cannot be read: {error}") from error
        return _parse_summary(data, file)

    @contextmanager
    def edit(self) -> Iterator[Summary]:
        """Saves the changes made in the block, unless it raises. Blocks may not nest."""
        with FileLock(self.path / ".summary.lock"):
            summary = self.summary()
            yield summary
            self._write(summary)

    def mark_ended(self, since: float | None = None) -> None:
        """Says that the run is whole. Its duration counts from `since`, or else from its start."""
        with self.edit() as summary:
            summary.duration_s = time.time() - (summary.started if since is None else since)

    def put(self, result: ScenarioResult) -> None:
        """Adds a scenario, or replaces the one with its id."""
        folder = self.evidence_folder(result).relative_to(self.path)
        stored = replace(result, folder=folder.as_posix())
        with self.edit() as summary:
            by_id = {scenario.id: scenario for scenario in summary.scenarios}
            summary.scenarios = list((by_id | {stored.id: stored}).values())
            _mark_overlaps(summary.scenarios)

    def scenario_folder(self, node_id: str) -> Path:
        folder = self.path / _folder_name(node_id)
        folder.mkdir(exist_ok=True)
        return folder

    def evidence_folder(self, result: ScenarioResult) -> Path:
        """Where a scenario's files are, if it left any. Makes nothing."""
        return self.inside(result.folder or _folder_name(result.id))

    def events_path(self, result: ScenarioResult) -> Path:
        return self.inside(self.evidence_folder(result) / EVENTS)

    def inside(self, name: str | Path) -> Path:
        """Runs get passed around, so neither `..` nor a link in one may lead out of it."""
        try:
            path = Path(os.path.realpath(self.path / name))
        except ValueError as error:
            raise RecordError(f"{str(name)!r} in {self.path} is not a path") from error
        if self.path not in path.parents:
            raise RecordError(f"{str(name)!r} is not inside the run {self.path}")
        return path

    def write(self, name: str, text: str) -> Path:
        """Replaces a file of the run in one step, so that a kill leaves the old or the new."""
        draft = self.path / f".{name}.{uuid.uuid4().hex}"
        try:
            draft.write_text(text, encoding="utf-8", errors="replace", newline="")
            return draft.replace(self.path / name)
        finally:
            draft.unlink(missing_ok=True)

    def _write(self, summary: Summary) -> None:
        data = redact_record(_plain_numbers(asdict(summary)))
        self.write(SUMMARY, json.dumps(data, indent=1) + "\n")


def _parse_summary(data: object, file: Path) -> Summary:
    if not isinstance(data, dict) or not isinstance(data.get("format"), int):
        raise RecordError(f"{file} is not a run's summary: it names no format")
    if data["format"] > FORMAT:
        raise RecordError(
            f"{file} has format {data['format']}, and this version reads up to {FORMAT}. "
            "Upgrade etcd-stress."
        )
    try:
        return _SUMMARY_SHAPE.validate_python(_plain_numbers(data))
    except ValidationError as error:
        raise broken(file, error) from error


def broken(file: Path, error: ValidationError) -> RecordError:
    first = error.errors()[0]
    where = ".".join(map(str, first["loc"])) or "its start"
    return RecordError(f"{file} is broken at {where}: {first['msg']}")


def _plain_numbers(value: Any) -> Any:
    """Counts stay whole. JSON has no NaN or infinity, and neither is a measurement."""
    if isinstance(value, dict):
        return {key: _plain_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain_numbers(item) for item in value]
    if not isinstance(value, float):
        return value
    return int(value) if value.is_integer() else value if math.isfinite(value) else None


def _claim_name(reports: Path) -> Path:
    reports.mkdir(parents=True, exist_ok=True)
    moment = datetime.now(UTC)
    while True:
        path = reports / f"{moment:%Y%m%d-%H%M%S}-{moment.microsecond // 1000:03}"
        try:
            path.mkdir()
        except FileExistsError:
            moment += timedelta(milliseconds=1)
        else:
            return path


def _point_latest_at(run: Path) -> None:
    draft = run.with_name(f".{LATEST}.{run.name}")
    latest = run.with_name(LATEST)
    # Archives turn the link into a folder, which may be the only copy of an older run.
    with suppress(OSError):
        if latest.is_dir() and not latest.is_symlink():
            latest.rename(run.with_name(f"before-{run.name}"))
    try:
        draft.symlink_to(run.name)
        draft.replace(latest)
    except OSError:
        # A file system without links is no reason to lose a run, nor to point at an older one.
        with suppress(OSError):
            latest.unlink()
    draft.unlink(missing_ok=True)


def _folder_name(node_id: str) -> str:
    readable = re.sub(r"[^A-Za-z0-9_]+", "-", node_id.split("::", 1)[-1]).strip("-")
    digest = hashlib.sha256(node_id.encode(errors="surrogatepass")).hexdigest()
    return f"{readable[:80] or 'scenario'}-{digest[:10]}"


def _mark_overlaps(scenarios: list[ScenarioResult]) -> None:
    def end(scenario: ScenarioResult) -> float:
        return scenario.started + (math.inf if scenario.duration_s is None else scenario.duration_s)

    def overlap(one: ScenarioResult, other: ScenarioResult) -> bool:
        both_began = one.started > 0 and other.started > 0
        at_once = both_began and one.started < end(other) and other.started < end(one)
        return at_once and one.kind_cluster == other.kind_cluster

    for one in scenarios:
        one.overlapped = [
            other.id for other in scenarios if other is not one and overlap(one, other)
        ]
