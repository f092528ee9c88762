"""Reads a schedule file, and refuses one that is broken or unfair."""

from pathlib import Path

from stress.config import userfile
from stress.explore.fairness import objection
from stress.explore.schedule import FORMAT, Schedule
from stress.targets.target import Target


def read_schedule(path: Path, target: Target) -> Schedule:
    document = userfile.load(path)
    # Before the other keys, which another format may spell otherwise.
    key = next((key for key in document.data if key.casefold() == "format"), None)
    if key is None:
        problem = f"missing; if this is a schedule, add `format: {FORMAT}`"
        raise document.error(("format",), problem)
    if document.data[key] not in (FORMAT, str(FORMAT)):
        problem = f"this version reads only format {FORMAT}; write that, or upgrade etcd-stress"
        raise document.error((key,), problem)
    schedule = document.parse(Schedule, any_case=True)
    if found := objection(schedule, target):
        raise document.error(document.as_written(found.location), f"unfair: {found.problem}")
    return schedule
