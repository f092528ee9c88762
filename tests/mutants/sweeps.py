"""Points `etcd-stress sweep` at each defect, and says whether it found it."""

from collections.abc import Sequence

from stress import progress
from stress.report import wording
from stress.sweep.files import DATA, read_results
from tests.mutants import image
from tests.mutants.api_defects import ApiDefect
from tests.mutants.runs import LOG, Runs

FOUND = "found"
_HEADING = ("defect", "class", "check", "found after", "verdict", "faults")


def sweep_all(
    runs: Runs, tag: str, defects: Sequence[ApiDefect], minutes: float, aimed: bool, control: bool
) -> int:
    rows = []
    for defect in defects:
        progress.say(f"sweeping {defect.name}: see {runs.folder / defect.name / 'sweep.log'}")
        flags = [f"--minutes={minutes}"]
        flags += [f"--faults={defect.fault}", f"--operations={defect.operations}"] if aimed else []
        rows.append((defect.name, defect.category, *_sweep(runs, tag, defect, flags, control)))
        progress.say("  ".join(rows[-1]))
    found = sum(row[_HEADING.index("verdict")] == FOUND for row in rows)
    print(wording.aligned([_HEADING, *rows]))
    print(f"\n{found} of {len(rows)} found.")
    if not control:
        print("The findings were not narrowed, nor played on the real operator.")
    return 0 if found == len(rows) else 1


def _sweep(
    runs: Runs, tag: str, defect: ApiDefect, flags: Sequence[str], control: bool
) -> tuple[str, ...]:
    words = ["sweep", *flags, "--findings=1", *image.flags(tag, defect.name)]
    words += [] if control else ["--narrow-runs=0"]
    made = runs.launch(defect.name, "sweep.log", "stress.cli", *words)
    if not made or not (made[0].path / DATA).exists():
        return "-", "-", "DID NOT RUN", "-"
    results = read_results(made[0])
    if not results.findings:
        has_run = made[0].summary().duration_s and results.count("passed")
        return "-", "-", "NOT FOUND" if has_run else "DID NOT RUN", "-"
    finding, verdict = results.findings[0], FOUND
    if not finding.faults:
        verdict = "NEEDS NO FAULT"
    elif control:
        pasted = str(made[0].path / "finding-1.py")
        played = runs.launch(f"{defect.name}/control", LOG, "pytest", pasted)
        if [each.verdict for run in played for each in run.summary().scenarios] != ["pass"]:
            verdict = "CONTROL FAILED"
    others = f" and {len(finding.faults) - 1} more" * (len(finding.faults) > 1)
    faults = f"{finding.faults[-1]}{others}" if finding.faults else "-"
    return finding.check, wording.duration(finding.found_after_s), verdict, faults
