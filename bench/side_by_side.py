"""Another operator beside the reference one, on the same work. Prints a Markdown table.

Run: python bench/side_by_side.py --stress-target=FILE [more pytest arguments for that operator]

Each gets a new cluster and the same seed, and its scenarios run one at a time.
"""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from stress.checks import Record
from stress.record.codec import read_events
from stress.record.events import Settled
from stress.record.run_folder import EVENTS, RunFolder

ROOT = Path(__file__).parents[1]
REPORTS = ROOT / "reports" / "side-by-side"
CREATE = "tiers/test_scaling.py::test_bring_up_7"
GROW = "tiers/test_scaling.py::test_one_edit_from_1_to_7"
CHURN = "tiers/test_scaling.py::test_churn_1_3_7_3_1"
CRASH = "tiers/test_crashes.py::test_crash_at_every_add_from_3_to_7"
MIB = 2**20
# What it shows, from which scenario, by which metric, and in units of how much.
ROWS = [
    ("creating 7 (s)", CREATE, "time_to_healthy_s", 1),
    ("growing from 1 to 7 (s)", GROW, "last_edit_s", 1),
    ("the longest write gap in churn (ms)", CHURN, "longest_write_gap_ms", 1),
    ("from a crash to its next step, the longest of 4 (s)", CRASH, "crash_recovery_s", 1),
    ("the operator's CPU in churn (CPU-s)", CHURN, "operator_cpu_s", 1),
    ("the operator's peak memory in churn (MiB)", CHURN, "operator_peak_memory_bytes", MIB),
    ("etcd's CPU in churn (CPU-s)", CHURN, "etcd_cpu_s", 1),
    ("etcd's peak memory in churn (MiB)", CHURN, "etcd_peak_memory_bytes", MIB),
]


def last_edit_s(record: Record) -> float | None:
    """How long the edit after the creation took to settle. None if it never did."""
    waits = record.of(Settled)
    return waits[1].waited_s if len(waits) > 1 and waits[1].ok else None


def column(name: str, args: Sequence[str]) -> list[str]:
    flags = ["--stress-seed=1", f"--stress-reports={REPORTS / name}", *args]
    command = [sys.executable, "-m", "pytest", "-q", CREATE, GROW, CHURN, CRASH, *flags]
    status = subprocess.run(command, cwd=ROOT, stdout=sys.stderr, check=False).returncode
    if status not in (0, 1):  # an operator that fails a check still has its figures
        sys.exit(status)
    run = RunFolder.open(REPORTS / name / "latest")
    summary, metrics = run.summary(), {}
    for result in summary.scenarios:
        record = Record(read_events(run.path / result.folder / EVENTS))
        metrics[result.id] = result.metrics | {"last_edit_s": last_edit_s(record)}
    cells = [str(summary.environment["target"])]
    for _, scenario, metric, unit in ROWS:
        value = metrics.get(scenario, {}).get(metric)
        cells.append("not measured" if value is None else f"{value / unit:.1f}")
    return cells


def main(args: Sequence[str]) -> None:
    if not args:
        sys.exit(__doc__)
    other = column("other", args)  # first, so that a mistake in the arguments shows at once
    labels = ["", *(row[0] for row in ROWS)]
    header, *rows = zip(labels, column("reference", []), other, strict=True)
    for cells in (header, ["---"] * 3, *rows):
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main(sys.argv[1:])
