"""Several runs: finding them under a folder, and merging them into one."""

import os
import re
import shutil
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from stress.record import RecordError
from stress.record.run_folder import SUMMARY, RunFolder
from stress.record.summary import ScenarioResult, Summary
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

    # A merge gives way to runs that hold all that it does, and a source to a merge that stays.
    # This goes by content, since archives and CI artifacts rename folders.
    held = {run: _contents(summaries[run]) for run in kept}
    unended = {run for run in kept if summaries[run].duration_s is None}
    for run in sorted(kept, key=lambda run: (not _is_merge(run), len(held[run]))):
        others = [each for each in kept if each != run and (_is_merge(run) or _is_merge(each))]
        if run in unended:  # it may stand for a run that was killed before its first result
            others = [each for each in others if each in unended or held[each] & held[run]]
            if sum(map(_source_count, others)) < _source_count(run):
                continue
        if others and held[run] <= set().union(*(held[each] for each in others)):
            kept.remove(run)
    return [run for run in runs if run in kept]


def distinct_summaries(runs: Sequence[RunFolder]) -> list[Summary]:
    """Two merges may share only some of their sources. A result stays in the first."""
    summaries = [run.summary() for run in runs]
    seen: set[Hashable] = set()
    for run, summary in zip(runs, summaries, strict=True):
        if _is_merge(run):
            summary.scenarios = [each for each in summary.scenarios if _identity(each) not in seen]
            seen.update(map(_identity, summary.scenarios))
    return summaries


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


def _is_merge(run: RunFolder) -> bool:
    return (run.path / MERGED_FROM).is_file()


def _source_count(run: RunFolder) -> int:
    return len((run.path / MERGED_FROM).read_bytes().splitlines()) if _is_merge(run) else 1


def _identity(result: ScenarioResult) -> Hashable:
    return origin(result.id)[0], result.started, result.duration_s, result.verdict


def _contents(summary: Summary) -> set[Hashable]:
    """Ids too, because a merge keeps a skip only of what none of its sources ran."""
    ids = (origin(result.id)[0] for result in summary.scenarios)
    return {*map(_identity, summary.scenarios), *ids, *summary.skipped}


def merge(runs: Sequence[RunFolder], into: Path) -> RunFolder:
    """Copies the runs' evidence into a run of its own, replacing an earlier merge there."""
    summaries = distinct_summaries(runs)
    _make_room(into.resolve(), runs)
    summary = _merged_heading(summaries)
    merged = RunFolder.create_at(into, summary)
    merged.write(MERGED_FROM, "".join(f"{run.path.name}\n" for run in runs))
    for run, part, ids in zip(runs, summaries, _merged_ids(summaries), strict=True):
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


def _merged_ids(parts: Sequence[Summary]) -> Iterator[dict[str, str]]:
    """Each part's new ids. What ran twice is kept twice: a pass may not replace a failure."""
    numbers: dict[tuple[int, int], int] = {}  # of each run, in a part that is itself a merge too
    taken: set[str] = set()
    for index, part in enumerate(parts):
        numbers[index, 0] = len(numbers) + 1
        ids = {}
        for result in part.scenarios:
            new, repeat = origin(result.id)
            number = numbers.setdefault((index, repeat), len(numbers) + 1)
            while new in taken:
                new += f" (run {number})"
            taken.add(new)
            ids[result.id] = new
        yield ids


def origin(scenario_id: str) -> tuple[str, int]:
    """The id before any merge, and which merged run repeated it, or 0."""
    repeat = re.fullmatch(r"(.*) \(run (\d+)\)", scenario_id, re.DOTALL)
    return (repeat[1], int(repeat[2])) if repeat else (scenario_id, 0)


def _make_room(into: Path, runs: Sequence[RunFolder]) -> None:
    if any(into.is_relative_to(run.path) or run.path.is_relative_to(into) for run in runs):
        raise RecordError(f"cannot merge into {into}, which overlaps a run: name a new folder")
    if _is_merge(RunFolder(into)):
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
