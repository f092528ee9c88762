"""summary.md, for the summary page of a CI job."""

import re
from collections.abc import Iterable
from pathlib import Path

from stress.record.redaction import redact
from stress.record.summary import ScenarioResult, Summary
from stress.report import wording
from stress.report.terminal import explain


def markdown_summary(summary: Summary) -> str:
    scenarios = wording.failures_first(summary.scenarios)
    blocks = [f"## etcd-stress: {wording.counts(summary)}"]
    blocks.append(escaped(wording.environment_line(summary)))
    blocks += [f"> **Warning:** {escaped(warning)}" for warning in wording.warnings(summary)]
    blocks += [fenced(explain(result, Path(result.folder))) for result in scenarios]
    if scenarios:
        blocks.append(_table(scenarios))
    blocks.append(
        "\n".join(
            f"- Skipped {escaped(wording.short_name(node_id))}: {escaped(reason)}"
            for node_id, reason in summary.skipped.items()
        )
    )
    return "\n\n".join(filter(None, blocks)) + "\n"


def _table(scenarios: list[ScenarioResult]) -> str:
    headings = ["verdict", "tier", "scenario", "time", *(c.heading for c in wording.COLUMNS)]
    rows = [table_row(headings), table_row(["---"] * 3 + ["---:"] * (len(headings) - 3))]
    for result in scenarios:
        outcome = wording.outcome(result)
        verdict = outcome if outcome in ("pass", "known") else f"**{outcome}**"
        rows.append(table_row([verdict, *map(escaped, wording.cells(result))]))
    return "\n".join(rows)


def table_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def escaped(text: str) -> str:
    # An underscore inside a word is no emphasis, and names are full of them.
    special = r"[\\`*\[\]<>|&~#$]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, r"\\\g<0>", wording.one_line(redact(text)))


def fenced(text: str) -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}text\n{redact(text)}\n{fence}" if text else ""
