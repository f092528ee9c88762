"""Points `etcd-stress explore` at each defect, and says whether it found it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from stress import progress
from stress.explore.files import DATA
from stress.explore.shrinker import MISSES_ALLOWED, RATE_RUNS
from stress.report import wording
from tests.mutants import image
from tests.mutants.defects import Defect
from tests.mutants.runs import Runs

FOUND = "found"
MOST_STEPS = 4
_HEADING = ("defect", "check", "found after", "steps", "failed", "verdict", "schedule")


@dataclass(frozen=True)
class Hunt:
    defect: Defect
    verdict: str
    finding: dict[str, Any] | None = None

    @property
    def row(self) -> tuple[str, ...]:
        if not (found := self.finding):
            return self.defect.name, *"----", self.verdict, "-"
        when, rate = wording.duration(found["found_after_s"]), "{failed} of {runs}".format(**found)
        cells = found["check"], when, str(found["steps"]), rate
        return self.defect.name, *cells, self.verdict, found["schedule"]


def hunt_all(runs: Runs, tag: str, defects: Sequence[Defect], minutes: float, control: bool) -> int:
    hunts = []
    for defect in defects:
        progress.say(f"exploring {defect.name}: see {runs.folder / defect.name / 'explore.log'}")
        hunts.append(_hunt(runs, tag, defect, minutes, control))
        progress.say("  ".join(hunts[-1].row))
    found = sum(hunt.verdict == FOUND for hunt in hunts)
    print(wording.aligned([_HEADING, *(hunt.row for hunt in hunts)]))
    print(f"\n{found} of {len(hunts)} found, with seed {runs.settings.seed}.")
    if not control:
        print("The schedules were not replayed on the real operator.")
    return 0 if found == len(hunts) else 1


def _hunt(runs: Runs, tag: str, defect: Defect, minutes: float, control: bool) -> Hunt:
    words = "explore", f"--minutes={minutes}", "--findings=1", *image.flags(tag, defect.name)
    made = runs.launch(defect.name, "explore.log", "stress.cli", *words)
    if not made or not (made[0].path / DATA).exists():
        return Hunt(defect, "DID NOT RUN")
    findings = json.loads((made[0].path / DATA).read_text())["findings"]
    if not findings:
        return Hunt(defect, "NOT FOUND" if made[0].summary().duration_s else "DID NOT RUN")
    (finding,) = findings
    if control and not _real_operator_passes(runs, defect, str(made[0].path / finding["file"])):
        return Hunt(defect, "CONTROL FAILED", finding)
    if finding["steps"] > MOST_STEPS:
        return Hunt(defect, "TOO LONG", finding)
    return Hunt(
        defect, FOUND if finding["failed"] >= RATE_RUNS - MISSES_ALLOWED else "FLAKY", finding
    )


def _real_operator_passes(runs: Runs, defect: Defect, file: str) -> bool:
    made = runs.launch(f"{defect.name}/control", "replay.log", "stress.cli", "replay", file)
    return [result.verdict for run in made for result in run.summary().scenarios] == ["pass"]
