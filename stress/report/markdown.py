"""summary.md, for the summary page of a CI job."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from stress.record.redaction import redact
from stress.record.summary import ScenarioResult, Summary
from stress.report import wording
from stress.report.terminal import explain


def markdown_summary(summary: Summary) -> str:
    scenarios = wording.failures_first(summary.scenarios)
    blocks = [f"## etcd-stress: {wording.counts(summary)}"]
    blocks += circumstances(summary)
    blocks += [fenced(explain(result, Path(result.folder))) for result in scenarios]
    if scenarios:
        blocks.append(_table(scenarios))
    blocks.append(
        "\n".join(
            f"- Skipped {escaped(wording.short_name(node_id))}: {escaped(reason)}"
            for node_id, reason in summary.skipped.items()
        )
    )
    return document(blocks)


def document(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def circumstances(summary: Summary) -> list[str]:
    """Blocks for the run's environment and its warnings."""
    warnings = (f"> **Warning:** {escaped(warning)}" for warning in wording.warnings(summary))
    return [escaped(wording.environment_line(summary)), *warnings]


def _table(scenarios: list[ScenarioResult]) -> str:
    headings = ["verdict", "tier", "scenario", "time", *(c.heading for c in wording.COLUMNS)]
    rows = [headings]
    for result in scenarios:
        outcome = wording.outcome(result)
        verdict = outcome if outcome in ("pass", "known") else f"**{outcome}**"
        rows.append([verdict, *map(escaped, wording.cells(result))])
    return _laid_out(rows, numbers_from=3)


def text_table(rows: Sequence[Sequence[str]], numbers_from: int | None = None) -> str:
    """The first row holds the headings. Columns from `numbers_from` on are set to the right."""
    return _laid_out([list(map(escaped, row)) for row in rows], numbers_from)


def _laid_out(rows: list[list[str]], numbers_from: int | None) -> str:
    headings, *body = rows
    left = len(headings[:numbers_from])
    rule = ["---"] * left + ["---:"] * (len(headings) - left)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (headings, rule, *body))


def escaped(text: str) -> str:
    # An underscore inside a word is no emphasis, and names are full of them.
    special = r"[\\`*\[\]<>|&~#$]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, r"\\\g<0>", wording.one_line(redact(text)))


def fenced(text: str) -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}text\n{redact(text)}\n{fence}" if text else ""
