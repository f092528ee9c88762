"""night.md: what is new since each part's last good night, and the trend of its figures."""

from collections.abc import Sequence
from datetime import UTC, datetime
from statistics import median

from stress.nightly.baseline import PartResult
from stress.record.summary import Summary
from stress.report import wording
from stress.report.comparison_text import comparison_text
from stress.report.markdown import document, escaped, fenced, text_table

_FIGURES = (
    "time_to_healthy_s",
    "longest_write_gap_ms",
    "write_p99_ms",
    "etcd_cpu_s",
    "operator_cpu_s",
    "api_writes",
)
_WIDTH = 100


def night_page(parts: Sequence[PartResult]) -> str:
    good = sum(not part.trouble for part in parts)
    rows = [
        [
            part.name,
            part.trouble or "passed",
            wording.duration(part.outcome.seconds) if part.outcome else "",
            part.last_good or "none",
        ]
        for part in parts
    ]
    news = [block for part in parts for block in _news(part)]
    trends = [block for part in parts for block in _trend(part)]
    return document(
        [
            f"# Nightly: {good} of {len(parts)} parts passed",
            text_table([["part", "tonight", "took", "last good night before"], *rows]),
            "## New since the last good night",
            *(news or ["Nothing."]),
            *(["## Trend", *trends] if trends else []),
        ]
    )


def _news(part: PartResult) -> list[str]:
    blocks, found = [], part.comparison
    if part.trouble:
        past = f"It last passed on {part.last_good}." if part.last_good else "It has yet to pass."
        blocks.append(f"It {part.trouble}. {past}")
    if part.summary:
        blocks += [f"> **Warning:** {escaped(each)}" for each in wording.warnings(part.summary)]
        broken = [
            f"- {escaped(wording.short_name(each.id))}: {escaped(wording.cause(each))}"
            for each in part.summary.scenarios
            if wording.outcome(each) in ("fail", "inconclusive")
        ]
        blocks += ["\n".join(broken)] if broken else []
        if not found:
            blocks.append("There is no baseline yet, so nothing was compared.")
    if found and (found.verdicts or found.shifts or found.warnings):
        blocks.append(fenced(comparison_text(found, len(part.earlier), 1, _WIDTH, False).rstrip()))
    return [f"### {escaped(part.name)}", *blocks] if blocks else []


def _trend(part: PartResult) -> list[str]:
    if not (part.summary and part.earlier):
        return []
    nights = [*part.earlier, part.summary]
    dates = [f"{datetime.fromtimestamp(each.started, UTC):%m-%d}" for each in part.earlier]
    rows = [["figure", "scenarios", *dates, "tonight"]]
    for figure in _FIGURES:
        values = [_of_those_that_passed(each, figure) for each in nights]
        if common := set(values[0]).intersection(*values):
            medians = (median(each[scenario] for scenario in common) for each in values)
            rows.append([figure, str(len(common)), *map(wording.figure, medians)])
    if len(rows) == 1:
        return []
    about = "Medians of the scenarios that passed, and have the figure, on all of these nights."
    return [f"### {escaped(part.name)}", about, text_table(rows, numbers_from=1)]


def _of_those_that_passed(run: Summary, figure: str) -> dict[str, float]:
    return {
        each.id: value
        for each in run.scenarios
        if wording.outcome(each) in ("pass", "known")
        and (value := each.metrics.get(figure)) is not None
    }
