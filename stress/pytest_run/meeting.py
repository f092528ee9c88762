"""What the controller tells the workers, through a folder that they share."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from stress.cluster.testbed import Testbed
from stress.record.run_folder import RunFolder

# Keys of a test report's `user_properties`, which reach the controller and JUnit.
VERDICT = "verdict"
EXPLANATION = "explanation"


@dataclass(frozen=True)
class Briefing:
    testbed: Testbed
    run: RunFolder
    seed: int

    def post(self, place: Path) -> None:
        self.testbed.save(place / "testbed.json")
        (place / "run.json").write_text(json.dumps([str(self.run.path), self.seed]))

    @classmethod
    def read(cls, place: Path) -> Self:
        run, seed = json.loads((place / "run.json").read_text())
        return cls(Testbed.load(place / "testbed.json"), RunFolder(Path(run)), seed)
