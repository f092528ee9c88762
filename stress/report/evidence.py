"""Reads what a scenario left, as far as it can be read."""

from pathlib import Path

from stress.checks import Record
from stress.record import RecordError
from stress.record.codec import read_events
from stress.record.events import Event
from stress.record.run_folder import RunFolder
from stress.record.summary import ScenarioResult


def read_record(run: RunFolder, result: ScenarioResult) -> tuple[Record, str | None]:
    """The events up to any damage, and what the damage is."""
    events: list[Event] = []
    try:
        for event in read_events(run.events_path(result)):
            events.append(event)
    except RecordError as error:
        return Record(events), str(error).replace(f"{run.path}/", "")
    return Record(events), None


def evidence_files(run: RunFolder, result: ScenarioResult) -> dict[str, Path]:
    """By name within the scenario's folder. Links are left out: they could lead anywhere."""
    try:
        folder = run.evidence_folder(result)
    except RecordError:
        return {}
    return {
        path.relative_to(folder).as_posix(): path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and path.resolve() == path
    }
