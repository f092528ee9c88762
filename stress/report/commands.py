"""`check`, `report` and `compare`. Each returns an exit code."""

import os
import shutil
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import ParamSpec

from stress.record import RecordError
from stress.record.events import End
from stress.record.run_folder import RunFolder
from stress.record.summary import ScenarioResult
from stress.report import wording
from stress.report.comparison import compare_runs
from stress.report.comparison_text import comparison_text
from stress.report.evidence import read_record
from stress.report.files import PAGE, is_stripped, write_reports
from stress.report.junit import write_junit
from stress.report.rejudging import rejudge
from stress.report.runs import distinct_summaries, find_all_runs, find_runs, merge, without_repeats
from stress.report.terminal import explain, summary_table

OK, NOT_PASSED, UNUSABLE = 0, 1, 2

P = ParamSpec("P")


def _explains_bad_input(command: Callable[P, int]) -> Callable[P, int]:
    @wraps(command)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> int:
        try:
            return command(*args, **kwargs)
        except (RecordError, OSError) as error:
            print(f"error: {wording.printable(str(error))}", file=sys.stderr)
            return UNUSABLE

    return guarded


@_explains_bad_input
def check(run: Path, allow_inconclusive: bool) -> int:
    """Judges a saved run again from its events. Changes no file."""
    folder = RunFolder.open(run)
    summary = folder.summary()
    notes = []
    for index, stored in enumerate(summary.scenarios):
        result, differences = rejudge(folder, stored)
        summary.scenarios[index] = result
        notes += [f"note: {wording.short_name(result.id)}: {each}" for each in differences]
        if account := explain(result, folder.path / result.folder):
            print(account, end="\n\n")
    for note in notes:
        print(wording.one_line(note))
    print(summary_table(summary, *_terminal()))
    return OK if wording.is_success(summary, allow_inconclusive) else NOT_PASSED


@_explains_bad_input
def report(runs: list[Path], into: Path | None) -> int:
    """Draws each run again where it is, or all of them as one in `into`."""
    found = find_all_runs(runs)
    if into:
        # One that is named as a source is replaced only if the others hold all that it does.
        is_named = into.resolve() in map(Path.resolve, runs) and len(found) > 1
        found = without_repeats([run for run in found if is_named or run.path != into.resolve()])
    if not found:
        raise RecordError("there is nothing to draw: name a run, other than the one to merge into")
    for run in [merge(found, into)] if into else found:
        if not into and is_stripped(run):
            print(f"{run.path / PAGE}: left as it is, because the run's events are gone")
            continue
        summary = run.summary()
        summary.scenarios = [
            rejudge(run, result)[0] if _lacks_proof(run, result) else result
            for result in summary.scenarios
        ]
        write_junit(run, summary)
        print(f"{write_reports(run, summary)}: {wording.counts(summary)}")
        if summary.duration_s is None:
            for warning in wording.warnings(summary):
                print(f"warning: {warning}")
    return OK


def _lacks_proof(run: RunFolder, result: ScenarioResult) -> bool:
    """It was never judged, or the events that it passed on are no longer whole."""
    if result.duration_s is None:
        return True
    if wording.outcome(result) not in ("pass", "known"):
        return False
    record, damage = read_record(run, result)
    return bool(damage) or not record.of(End)


@_explains_bad_input
def compare(a: Path, b: Path) -> int:
    """What changed from the baseline `a` to `b`. Each is a run, or a folder of runs."""
    runs_a, runs_b = find_runs(a), find_runs(b)
    # As in `compare reports reports/latest`: no run is its own baseline.
    if set(runs_b) < set(runs_a):
        runs_a = [run for run in runs_a if run not in runs_b]
    elif set(runs_a) < set(runs_b):
        runs_b = [run for run in runs_b if run not in runs_a]
    found = compare_runs(distinct_summaries(runs_a), distinct_summaries(runs_b))
    for side, runs in (("A", runs_a), ("B", runs_b)):
        unended = (run for run in runs if run.summary().duration_s is None)
        found.warnings += [f"{run.path.name} in {side}: {wording.NO_END}" for run in unended]
    if runs_a == runs_b:
        found.warnings.insert(0, "A and B are the same runs")
    print(comparison_text(found, len(runs_a), len(runs_b), *_terminal()))
    if not found.common:
        return UNUSABLE
    return NOT_PASSED if found.regressions else OK


def _terminal() -> tuple[int, bool]:
    color = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return shutil.get_terminal_size((100, 25)).columns, color
