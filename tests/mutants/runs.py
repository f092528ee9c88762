"""Runs pytest or `etcd-stress` as a user would, on a cluster that is already up."""

import os
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import yaml

from stress.cluster.kind.lifecycle import LENT_VARIABLE
from stress.config.settings import Settings
from stress.record.run_folder import SUMMARY, RunFolder
from stress.record.summary import ScenarioResult

ROOT = Path(__file__).parents[2]
LOG = "pytest.log"
STEP_S = 25  # a stuck operator costs a whole deadline
REPLACEMENT_S = 40  # a corrupt member is replaced only after the kubelet's first back-off


def write_impatient_target(folder: Path) -> Path:
    target = yaml.safe_load((files("stress.targets") / "builtin/reference.yaml").read_text())
    target.setdefault("limits", {})["step_s"] = STEP_S
    target.setdefault("strategy", {})["replaces_within_s"] = REPLACEMENT_S
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / "target.yaml"
    file.write_text(yaml.safe_dump(target, sort_keys=False))
    return file


@dataclass(frozen=True)
class Runs:
    settings: Settings
    target: Path
    folder: Path
    cluster: str | None  # None for the kept one

    def run(self, name: str, scenarios: Iterable[str], *flags: str) -> dict[str, ScenarioResult]:
        """The results by node id. A scenario that was skipped, or never began, has none."""
        return {
            result.id: result
            for run in self.launch(name, LOG, "pytest", *scenarios, *flags)
            for result in run.summary().scenarios
        }

    def launch(self, name: str, log_name: str, module: str, *words: str) -> list[RunFolder]:
        """Run a module on the cluster. Return the run that it made, if it got so far."""
        reports = self.folder / name
        reports.mkdir(parents=True, exist_ok=True)
        earlier = _runs_in(reports)
        command = [
            *(sys.executable, "-m", module, *words, *self.settings.rerun_args()),
            *("--stress-reuse", f"--stress-target={self.target}", f"--stress-reports={reports}"),
        ]
        env = dict(os.environ)
        if self.cluster:
            env[LENT_VARIABLE] = self.cluster
        with (reports / log_name).open("w") as log:
            subprocess.run(command, cwd=ROOT, env=env, stdout=log, stderr=log, check=False)
        # Not `latest`: if it could not start, that is an earlier run's verdict.
        return [RunFolder.open(path) for path in _runs_in(reports) - earlier]


def _runs_in(reports: Path) -> set[Path]:
    return {summary.parent.resolve() for summary in reports.glob(f"*/{SUMMARY}")}
