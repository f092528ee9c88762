"""The table that ends a run, and the account of a scenario that did not pass."""

import io
import textwrap
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from stress.record.summary import CheckResult, ScenarioResult, Summary
from stress.report import wording

_LABELS = {
    "pass": ("pass", "green"),
    "fail": ("FAIL", "bold red"),
    "inconclusive": ("INCONCL", "bold yellow"),
    "known": ("known", "cyan"),
}
_NARROWEST_NAME = 12
_BRIEF = 160
_MOST_NAMES = 5


def summary_table(summary: Summary, width: int, color: bool) -> str:
    parts: list[Table | Text] = [_table(summary, width)] if summary.scenarios else []
    if environment := wording.environment_line(summary):
        parts.append(Text(environment, "dim"))
    parts += [Text(f"warning: {warning}", "yellow") for warning in wording.warnings(summary)]
    parts.append(Text(wording.counts(summary), "bold"))
    return render(parts, width, color)


def explain(result: ScenarioResult, folder: Path) -> str:
    """Empty for a scenario with nothing to explain. `folder` is the scenario's own."""
    marked = [c for c in result.checks if wording.is_known_failure(c)]
    marked += [c for c in result.checks if wording.passes_unexpectedly(c)]
    findings = [*_cause_and_results(wording.problems(result)), *map(_finding, marked)]
    if reason := wording.unexplained(result):
        findings.insert(0, reason)
    if not findings:
        return ""
    outcome = wording.outcome(result)
    lines = [f"{'KNOWN FAILURE' if outcome == 'known' else outcome.upper()} {result.id}"]
    lines += [textwrap.indent(finding, "  ") for finding in findings]
    if result.earlier_attempts or not wording.never_began(result):
        lines.append(f"  evidence: {folder}")
    if result.rerun:
        lines.append(f"  run it again: {result.rerun}")
    return wording.printable("\n".join(lines))


def render(parts: list[Table | Text], width: int, color: bool) -> str:
    out = io.StringIO()
    console = Console(
        file=out,
        width=width,
        height=25,  # without it, rich takes 80 columns on a dumb terminal
        force_terminal=color,
        color_system="standard" if color else None,
        no_color=not color,
        markup=False,
        emoji=False,
        highlight=False,
    )
    for part in parts:
        console.print(part)
    return "\n".join(line.rstrip() for line in out.getvalue().splitlines())


def _cause_and_results(problems: list[CheckResult]) -> list[str]:
    """The first is given in full, as are lost data and a container's last lines."""
    in_full = problems[:1] + [
        check
        for check in problems[1:]
        if "\n" in check.detail or (check.verdict == "fail" and check.kind == "data")
    ]
    rest = [check for check in problems if check not in in_full]
    lines = [_finding(check) for check in in_full]
    for check in rest:
        if check.verdict == "fail":
            brief = textwrap.shorten(check.detail, _BRIEF, placeholder=" …")
            headline = f"{check.name} failed too {wording.moment(check)}".rstrip()
            lines.append(f"{headline}: {brief}")
    if doubted := [check.name for check in rest if check.verdict != "fail"]:
        more = f" and {len(doubted) - _MOST_NAMES} more" if len(doubted) > _MOST_NAMES else ""
        lines.append(f"also inconclusive: {', '.join(doubted[:_MOST_NAMES])}{more}")
    return lines


def _finding(check: CheckResult) -> str:
    if wording.passes_unexpectedly(check):
        return f"{check.name} passed, but is listed as a known failure: {check.known}"
    verb = "failed" if check.verdict == "fail" else "is inconclusive"
    headline = f"{check.name} {verb} {wording.moment(check)}".rstrip()
    if wording.is_known_failure(check):
        headline += f", as expected ({check.known})"
    return f"{headline}:\n{textwrap.indent(check.detail, '  ')}"


def _table(summary: Summary, width: int) -> Table:
    headings = ["verdict", "tier", "scenario", "time"]
    headings += [column.heading.replace(" ", "\n") for column in wording.COLUMNS]
    rows = [_row(result) for result in summary.scenarios]
    widths = [
        max(*map(len, heading.split()), *(row[index].cell_len for row in rows))
        for index, heading in enumerate(headings)
    ]
    name = headings.index("scenario")
    room = max(_NARROWEST_NAME, width - (sum(widths) - widths[name]) - (len(headings) - 1))
    table = Table(box=None, padding=(0, 1, 0, 0), pad_edge=False, header_style="bold")
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="right" if index > name else "left", no_wrap=True)
    for row in rows:
        row[name] = Text(_shorten(row[name].plain, room))
        table.add_row(*row)
    return table


def _row(result: ScenarioResult) -> list[Text]:
    return [Text(*_LABELS[wording.outcome(result)]), *map(Text, wording.cells(result))]


def _shorten(name: str, room: int) -> str:
    """Cuts the middle, because the parameters at the end tell siblings apart."""
    if len(name) <= room:
        return name
    tail = room // 2 - 1
    return f"{name[: room - tail - 1]}…{name[-tail:]}"
