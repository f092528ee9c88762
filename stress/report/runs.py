"""Several runs: finding them under a folder, and merging them into one."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from stress.record import RecordError
from stress.record.run_folder import SUMMARY, RunFolder
from stress.record.summary import Summary
from stress.report import shards
from stress.report.evidence import evidence_files

MERGED_FROM = "merged-from.txt"


def find_runs(path: Path) -> list[RunFolder]:
    """The run at `path`, or the runs at any depth under it, each of them once."""
    return without_repeats(find_all_runs([path]))


def find_all_runs(paths: Sequence[Path]) -> list[RunFolder]:
    """Copies and merges too. A folder that several of the paths lead to comes once."""
    return list(dict.fromkeys(run for path in paths for run in _runs_under(path)))


def without_repeats(runs: Sequence[RunFolder]) -> list[RunFolder]:
    """Counting a run twice would make its noise look like agreement."""
    summaries = {run: run.summary() for run in runs}
    kept: list[RunFolder] = []
    # Archives turn the link `latest` into a copy. The original is named after its time.
    for run in sorted(runs, key=lambda run: not run.path.name[:1].isdigit()):
        if all(summaries[run] != summaries[other] for other in kept):
            kept.append(run)

    def adds_nothing(run: RunFolder, others: list[RunFolder]) -> bool:
        held = {result for other in others if other != run for result in _results(summaries[other])}
        return _results(summaries[run]) <= held

    # A merge gives way to all of its sources, and a source to a merge that stays.
    for run in filter(_sources, list(kept)):
        sources = [other for other in runs if other.path.name in _sources(run)]
        if {each.path.name for each in sources} == _sources(run) and adds_nothing(run, sources):
            kept.remove(run)
    for run in list(kept):
        merges = [other for other in kept if other != run and run.path.name in _sources(other)]
        if merges and adds_nothing(run, merges):
            kept.remove(run)
    return [run for run in runs if run in kept]


def _runs_under(path: Path) -> list[RunFolder]:
    runs = []
    for folder, children, names in os.walk(path):
        children.sort()
        if SUMMARY in names:
            runs.append(RunFolder.open(Path(folder)))
            children.clear()
    if not runs:
        raise RecordError(
            f"there is no run at or under {path}. Name a run's folder, such as reports/latest."
        )
    return runs


def _sources(run: RunFolder) -> set[str]:
    file = run.path / MERGED_FROM
    return set(file.read_text(errors="replace").splitlines()) if file.is_file() else set()


def _results(summary: Summary) -> set[tuple[str, float, str]]:
    return {(origin(each.id)[0], each.started, each.verdict) for each in summary.scenarios}


def merge(runs: Sequence[RunFolder], into: Path) -> RunFolder:
    """Copies the runs' evidence into a run of its own, replacing an earlier merge there."""
    summaries = [run.summary() for run in runs]
    _make_room(into.resolve(), runs)
    summary = _merged_heading(summaries)
    merged = RunFolder.create_at(into, summary)
    merged.write(MERGED_FROM, "".join(f"{run.path.name}\n" for run in runs))
    for number, (run, part) in enumerate(zip(runs, summaries, strict=True), 1):
        # A scenario that ran twice is kept twice: a pass may not replace a failure.
        taken = {result.id for result in summary.scenarios}
        ids = {r.id: f"{r.id} (run {number})" if r.id in taken else r.id for r in part.scenarios}
        for result in part.scenarios:
            folder = merged.scenario_folder(ids[result.id])
            for name, file in evidence_files(run, result).items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, folder / name)
            attempts = [
                replace(each, folder=f"{folder.name}/{Path(each.folder).name}")
                for each in result.earlier_attempts
            ]
            beside = [ids.get(other, other) for other in result.overlapped]
            summary.scenarios.append(
                replace(
                    result,
                    id=ids[result.id],
                    folder=folder.name,
                    overlapped=beside,
                    earlier_attempts=attempts,
                )
            )
    with merged.edit() as stored:
        stored.scenarios = summary.scenarios
    return merged


def origin(scenario_id: str) -> tuple[str, int]:
    """The id before any merge, and which merged run repeated it, or 0."""
    repeat = re.fullmatch(r"(.*) \(run (\d+)\)", scenario_id, re.DOTALL)
    return (repeat[1], int(repeat[2])) if repeat else (scenario_id, 0)


def _make_room(into: Path, runs: Sequence[RunFolder]) -> None:
    if any(into.is_relative_to(run.path) or run.path.is_relative_to(into) for run in runs):
        raise RecordError(f"cannot merge into {into}, which overlaps a run: name a new folder")
    if (into / MERGED_FROM).is_file():
        earlier = RunFolder.open(into)
        for folder in map(earlier.evidence_folder, earlier.summary().scenarios):
            shutil.rmtree(folder, ignore_errors=True)
    elif into.exists() and any(into.iterdir()):
        raise RecordError(f"cannot merge into {into}, which is not empty: name a new folder")


def _merged_heading(parts: Sequence[Summary]) -> Summary:
    merged = Summary(
        started=min(part.started for part in parts),
        command="; ".join(dict.fromkeys(part.command for part in parts if part.command)),
        warnings=list(dict.fromkeys(warning for part in parts for warning in part.warnings)),
    )
    ends = [part.started + part.duration_s for part in parts if part.duration_s is not None]
    missing = shards.missing(parts)
    merged.warnings += [*missing, *shards.repeated(parts)]
    # With no end, no report and no `check` can take a part for the whole.
    if len(ends) == len(parts) and not missing:
        merged.duration_s = max(ends) - merged.started
    ran = {result.id for part in parts for result in part.scenarios}
    merged.skipped = {id: why for p in parts for id, why in p.skipped.items() if id not in ran}
    for key in dict.fromkeys(key for part in parts for key in part.environment):
        values = list(dict.fromkeys(part.environment.get(key) for part in parts))
        merged.environment[key] = values[0] if len(values) == 1 else " / ".join(map(str, values))
        if len(values) > 1 and key != "seed":
            merged.warnings.append(f"the merged runs differ in {key}: {merged.environment[key]}")
    return merged
