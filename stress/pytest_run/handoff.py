"""What the controller and the workers tell each other, through a folder that they share."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple, Self

from stress.clients.kube import Kind
from stress.cluster.engine import Engine
from stress.cluster.existing.testbed import ExistingTestbed
from stress.cluster.kind.testbed import KindTestbed
from stress.cluster.testbed import Testbed
from stress.record.run_folder import RunFolder
from stress.record.summary import Deal

# Keys of a test report's `user_properties`, which reach the controller and JUnit.
VERDICT = "verdict"
EXPLANATION = "explanation"
# Attributes of a test report, which reach only the controller.
RECORDED = "stress_recorded"  # the run's record has its outcome
FULL_DISK = "stress_full_disk"  # the message

_TESTBEDS = {each.__name__: each for each in (KindTestbed, ExistingTestbed)}


class Times(NamedTuple):
    """Expected seconds, by node id."""

    added_to_the_run: Mapping[str, float]
    of_those_that_overlap: Mapping[str, float]


@dataclass(frozen=True)
class WorkerConfig:
    testbed: Testbed
    run: RunFolder
    seed: int

    def post(self, place: Path) -> None:
        testbed = [type(self.testbed).__name__, asdict(self.testbed)]
        (place / "testbed.json").write_text(json.dumps(testbed))
        (place / "run.json").write_text(json.dumps([str(self.run.path), self.seed]))

    @classmethod
    def read(cls, place: Path) -> Self:
        run, seed = json.loads((place / "run.json").read_text())
        kind, fields = json.loads((place / "testbed.json").read_text())
        fields["custom_kinds"] = [Kind(**each) for each in fields["custom_kinds"]]
        testbed = _TESTBEDS[kind](**fields | {"engine": Engine(**fields["engine"])})
        return cls(testbed, RunFolder(Path(run)), seed)


def place_of_cluster(place: Path, number: int) -> Path:
    """For what only the workers of one kind cluster share."""
    (own := place / f"cluster-{number}").mkdir(exist_ok=True)
    return own


def post_deal(place: Path, deal: Deal) -> None:
    _post(place / "deal.json", asdict(deal))


def post_times(place: Path, times: Times) -> None:
    _post(place / "times.json", times)


def _post(file: Path, data: object) -> None:
    """In one step: every worker posts it, and the controller reads it after the first."""
    draft = file.with_suffix(f".{os.getpid()}")
    draft.write_text(json.dumps(data))
    draft.replace(file)


def read_times(place: Path) -> Times:
    return Times(*json.loads((place / "times.json").read_text()))


def read_deal(place: Path) -> Deal | None:
    file = place / "deal.json"
    return Deal(**json.loads(file.read_text())) if file.exists() else None
