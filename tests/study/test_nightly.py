import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from stress.cluster import tools

ROOT = Path(__file__).parents[2]
WORKFLOWS = sorted((ROOT / ".github" / "workflows").glob("*.yml"))

# Stands in for pytest, python and etcd-stress: it logs its call, and fails if that holds $FAILS.
FAKE = """#!/bin/sh
echo "${0##*/} $*" >> calls
case "$*" in *"$FAILS"*) exit 1 ;; esac
if [ "$1" = report ]; then
  mkdir -p "$4" && echo {} > "$4/summary.json" && echo "$NIGHT-020000-000" > "$4/merged-from.txt"
fi
"""


@pytest.fixture
def nightly(tmp_path):
    shutil.copy(ROOT / "Makefile", tmp_path)
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tmp_path / ".venv" / "bin").mkdir(parents=True)
    for name in ("pytest", "python", "etcd-stress"):
        (tmp_path / ".venv" / "bin" / name).write_text(FAKE)
        (tmp_path / ".venv" / "bin" / name).chmod(0o755)
    for name in ("requirements.txt", "pyproject.toml", ".venv/installed"):
        (tmp_path / name).touch()

    def run(night, fails="nothing fails"):
        (tmp_path / "calls").write_text("")
        env = {"PATH": os.environ["PATH"], "NIGHT": str(night), "FAILS": fails}
        done = subprocess.run(["make", "nightly"], cwd=tmp_path, env=env, capture_output=True)
        kept = sorted(path.name[:8] for path in tmp_path.glob("reports/baseline/slow/*"))
        return done, (tmp_path / "calls").read_text(), kept

    return run


def test_the_first_night_has_no_baseline_and_later_ones_keep_the_last_five(nightly):
    done, calls, kept = nightly(20270101)
    assert (done.returncode, kept) == (0, ["20270101"])
    assert b"There is no baseline" in done.stdout
    assert "etcd-stress compare" not in calls
    for night in range(20270102, 20270107):
        done, calls, kept = nightly(night)
    assert "compare reports/baseline/slow reports/nightly/merged/slow" in calls
    assert kept == [str(night) for night in range(20270102, 20270107)]


@pytest.mark.parametrize("fails", ["profile default", "mutants", "compare reports/baseline/def"])
def test_a_failing_part_stops_nothing_but_fails_the_night_and_is_no_baseline(nightly, fails):
    nightly(20270101)
    done, calls, kept = nightly(20270102, fails)
    assert done.returncode != 0
    for part in ("profile slow", "multi-node", "tests.mutants", "qos --reports", "baseline/drain"):
        assert part in calls
    assert "etcd-stress explore --minutes" in calls
    assert "tests/live/scenarios -m nightly" in calls
    assert "tests.machines.users_path --reports reports/nightly -- make tiers" in calls
    assert kept == ["20270101"]


def test_the_workflow_runs_every_part_and_shard():
    workflow = yaml.safe_load((ROOT / ".github" / "workflows" / "nightly.yml").read_text())
    matrix = workflow["jobs"]["part"]["strategy"]["matrix"]
    parts = [*matrix["part"], *(each["part"] for each in matrix["include"])]
    in_makefile = re.search("NIGHTLY_PARTS := (.*)", (ROOT / "Makefile").read_text())[1]
    assert [f"nightly-{part}" for part in parts] == in_makefile.split()
    count = len(matrix["shard"])
    assert matrix["shard"] == [f"{number + 1}/{count}" for number in range(count)]


def test_the_workflows_pass_actionlint():
    assert WORKFLOWS
    command = [tools.tool_path("actionlint"), *WORKFLOWS]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
