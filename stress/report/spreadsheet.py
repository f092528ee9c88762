"""scenarios.csv: a row for each scenario, and a column for each metric."""

import csv
import io
from collections.abc import Iterable

from stress.record.redaction import redact
from stress.record.summary import Summary
from stress.report import wording


def scenarios_csv(summary: Summary) -> str:
    metrics = list(dict.fromkeys(name for result in summary.scenarios for name in result.metrics))
    rows: list[list[str | float | None]] = [
        ["id", "tier", "verdict", "checks_not_passed", "duration_s", "waited_s", *metrics]
    ]
    for result in summary.scenarios:
        checks = " ".join(check.name for check in result.checks if check.verdict != "pass")
        rows.append(
            [
                *(result.id, result.tier, wording.outcome(result), checks),
                *(result.duration_s, result.waited_s),
                *map(result.metrics.get, metrics),
            ]
        )
    return csv_text(rows)


def csv_text(rows: Iterable[Iterable[str | float | None]]) -> str:
    out = io.StringIO()
    csv.writer(out).writerows(map(_inert, row) for row in rows)
    return out.getvalue()


def _inert(cell: str | float | None) -> str | float | None:
    """Spreadsheets run text that starts like a formula."""
    if not isinstance(cell, str):
        return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
    text = wording.one_line(redact(cell))
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
