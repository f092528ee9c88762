"""A comparison, for the terminal."""

from collections import Counter

from rich.table import Table
from rich.text import Text

from stress.report import stats, wording
from stress.report.comparison import ENOUGH_RUNS, Comparison, Direction
from stress.report.terminal import render

_LABELS: dict[Direction, tuple[str, str]] = {
    "worse": ("WORSE", "bold red"),
    "better": ("better", "green"),
    "changed": ("changed", ""),
}


def comparison_text(found: Comparison, runs_a: int, runs_b: int, width: int, color: bool) -> str:
    lines: list[Text | Table] = [
        Text(f"Runs: {runs_a} in A, {runs_b} in B. Scenarios in both: {found.common}.")
    ]
    lines += [Text(f"warning: {wording.one_line(text)}", "yellow") for text in found.warnings]
    for change in found.verdicts:
        what = f"verdict: {_tally(change.a)} -> {_tally(change.b)}"
        if change.newly_failing:
            what += f"; newly failing: {', '.join(change.newly_failing)}"
        lines.append(_entry(change.direction, change.scenario, what))
    for shift in found.shifts:
        what = f"{shift.metric}: {_spread(shift.a)} -> {_spread(shift.b)}"
        if shift.a.median:
            what += f", {shift.b.median / shift.a.median - 1:+.0%}"
        lines.append(_entry(shift.direction, shift.scenario, what))
    if found.shifts:
        lines.append(Text("Figures are medians, with the range and the number of runs.", "dim"))
    lines += map(Text, _limits(found, min(runs_a, runs_b)))
    lines.append(Text(_conclusion(found), "bold"))
    return render(lines, width, color)


def _entry(direction: Direction, scenario: str, what: str) -> Text:
    name = wording.short_name(scenario)
    return Text.assemble(_LABELS[direction], f" {name}\n  {wording.one_line(what)}")


def _tally(outcomes: Counter[str]) -> str:
    counts = (f"{count} {outcome}" for outcome, count in outcomes.most_common())
    return ", ".join(counts) or "not run"


def _spread(spread: stats.Spread) -> str:
    low, median, high = map(wording.figure, (spread.low, spread.median, spread.high))
    return f"{median} ({low} to {high}, n={spread.n})"


def _limits(found: Comparison, fewest_runs: int) -> list[str]:
    limits = []
    if found.untested:
        limits.append(
            f"There are too few runs to tell for {found.untested} figures: "
            f"one side needs {ENOUGH_RUNS} in which the scenario passed."
        )
    if found.tested and fewest_runs < ENOUGH_RUNS:
        limits.append(
            f"One side has too few runs to tell any but large changes: it needs {ENOUGH_RUNS}."
        )
    return limits


def _conclusion(found: Comparison) -> str:
    if not found.common:
        return "Nothing was compared: A and B have no scenario in common."
    if found.regressions:
        return f"Regressions: {found.regressions}."
    if not found.tested:
        return "No verdict got worse. No figure was compared."
    return f"No verdict got worse, and none of {found.tested} figures did beyond the noise."
