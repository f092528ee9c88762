import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from stress.cluster import tools
from stress.nightly import __main__ as steps
from stress.nightly.baseline import Baseline
from stress.nightly.night import Heading, Night, Outcome
from tests.report.saved_runs import frozen, healthy, new_run, save

ROOT = Path(__file__).parents[2]
WORKFLOWS = sorted((ROOT / ".github" / "workflows").glob("*.yml"))

# Stands in for pytest, python and etcd-stress. It logs its call, leaves the run that a test has
# prepared, and fails or is interrupted if the call holds $FAILS or $STOPS. HANG makes it hang.
FAKE = f"""#!/bin/sh
case "$*" in "-m stress.nightly"*) exec {sys.executable} "$@" ;; esac
echo "${{0##*/}} $*" >> calls
for word; do
  case $word in reports/nightly/*) mkdir -p "$word" && cp -r tonight/. "$word" ;; esac
done
case "$*" in *HANG*) exec sleep 99 ;; *"$STOPS"*) kill -TERM 0 ;; *"$FAILS"*) exit 1 ;; esac
"""


@pytest.fixture
def nightly(tmp_path):
    shutil.copy(ROOT / "Makefile", tmp_path)
    (tmp_path / ".venv" / "bin").mkdir(parents=True)
    for name in ("pytest", "python", "etcd-stress"):
        (tmp_path / ".venv" / "bin" / name).write_text(FAKE)
        (tmp_path / ".venv" / "bin" / name).chmod(0o755)
    for name in ("requirements.txt", "pyproject.toml", ".venv/installed"):
        (tmp_path / name).touch()

    def run(day, *words, fails="nothing", stops="nothing"):
        (tmp_path / "calls").write_text("")
        shutil.rmtree(tmp_path / "tonight", ignore_errors=True)
        saved_run(tmp_path / "tonight", day)
        env = {"PYTHONPATH": str(ROOT), "PATH": os.environ["PATH"], "FAILS": fails, "STOPS": stops}
        done = subprocess.run(
            ["make", "nightly", *words],
            cwd=tmp_path,
            env=env,
            capture_output=True,
            start_new_session=True,
        )
        return done.returncode, (tmp_path / "calls").read_text()

    return run


def saved_run(folder, day, story=healthy, **metrics):
    run = new_run(folder / "new")
    save(run, "one", story())
    with run.edit() as summary:
        summary.started += day * 86400
        summary.scenarios[0].metrics |= metrics
    run.path.rename(folder / f"202701{day:02}-020000-000")
    shutil.rmtree(folder / "new")


def kept(baseline, part):
    return sorted(int(path.name[6:8]) for path in (baseline / part).glob("*"))


def test_an_interrupted_night_goes_on_and_a_red_part_holds_back_only_itself(nightly, tmp_path):
    few = "NIGHTLY_PARTS=nightly-default nightly-slow nightly-drain nightly-sweep"
    status, calls = nightly(1, few, fails="profile default", stops="multi-node")
    assert status != 0
    assert "profile slow" in calls
    assert not (tmp_path / "reports/nightly/night.md").exists()

    status, calls = nightly(2, few)
    assert status != 0, "the part that failed before the interruption still counts"
    assert [line.split()[1] for line in calls.splitlines() if "setup" not in line] == [
        "-k",
        "sweep",
    ]
    baseline = tmp_path / "reports/baseline"
    assert [kept(baseline, part) for part in ("default", "slow", "drain")] == [[], [1], [2]]
    page = (tmp_path / "reports/nightly/night.md").read_text()
    assert "3 of 4 parts passed" in page
    assert "| default | failed |" in page

    status, calls = nightly(3, "NIGHTLY_PARTS=nightly-default")
    assert (status, kept(baseline, "default")) == (0, [3])


def test_a_part_that_hangs_is_stopped_and_the_night_ends(nightly, tmp_path):
    parts = "NIGHTLY_PARTS=nightly-qos nightly-sweep"
    status, calls = nightly(1, parts, "QOS_ARGS=HANG", "PART_MINUTES=0.05")
    page = (tmp_path / "reports/nightly/night.md").read_text()
    assert status != 0
    assert "sweep" in calls
    assert "| qos | ran out of time |" in page


def test_a_part_that_will_not_stop_is_killed(tmp_path, monkeypatch):
    monkeypatch.setattr(steps, "WINDING_UP_S", 0.1)
    night, deaf = Night(tmp_path, ["qos"]), ["sh", "-c", "trap '' TERM; exec sleep 999"]
    assert steps.run_part(night, "qos", "1/1", deaf, minutes=0.005) == 1
    assert night.outcome("qos").overran


@pytest.mark.parametrize("minutes", ["0", "nan", "soon", ""])
def test_a_bad_deadline_is_refused_before_any_part_runs(nightly, minutes):
    status, calls = nightly(1, f"PART_MINUTES={minutes}")
    assert status != 0
    assert not calls


def test_another_commit_or_other_arguments_begin_a_new_night(tmp_path):
    night, heading = Night(tmp_path, ["qos", "sweep"]), Heading(commit="a", arguments="b")
    for other in (heading, Heading(commit="c", arguments="b"), Heading(commit="a", arguments="")):
        night.begin(heading)
        night.note("qos", "1/1", Outcome(passed=True, seconds=1))
        night.begin(other)
        assert night.due == (["sweep"] if other is heading else ["qos", "sweep"])


def one_night(tmp_path, day, **run):
    night, baseline = Night(tmp_path / "night", ["slow"]), Baseline(tmp_path / "baseline")
    night.clear()
    saved_run(night.folder / "slow", day, **run)
    status = steps.compare(night, baseline)
    steps.keep(night, baseline)
    steps.keep(night, baseline)
    return status, (night.folder / "night.md").read_text()


def test_the_baseline_is_the_last_five_good_nights_and_the_page_tells_what_is_new(tmp_path):
    assert "There is no baseline yet" in one_night(tmp_path, 1, api_writes=11)[1]
    for day in range(2, 7):
        status, page = one_night(tmp_path, day, api_writes=10 + day)
    assert (status, kept(tmp_path / "baseline", "slow")) == (0, [2, 3, 4, 5, 6])
    assert "last good night\n\nNothing." in page
    assert "| api_writes | 1 | 11 | 12 | 13 | 14 | 15 | 16 |" in page

    status, page = one_night(tmp_path, 7, api_writes=900)
    assert (status, "| slow | got worse |" in page, "api_writes: 14" in page) == (1, True, True)
    status, page = one_night(tmp_path, 8, story=frozen)
    assert (status, "It failed. It last passed on 20" in page) == (1, True)
    assert "newly failing: write-gap" in page
    assert kept(tmp_path / "baseline", "slow") == [2, 3, 4, 5, 6]


def test_a_night_that_lacks_a_shard_is_not_good(tmp_path):
    night, baseline = Night(tmp_path / "night", ["slow"]), Baseline(tmp_path / "baseline")
    run = new_run(night.folder / "slow")
    save(run, "one", healthy())
    with run.edit() as summary:
        summary.shard = "1/2"
    assert steps.compare(night, baseline) == 1
    assert "missing shard 2/2" in (night.folder / "night.md").read_text()


def test_the_workflow_runs_every_part_and_shard():
    workflow = yaml.safe_load((ROOT / ".github" / "workflows" / "nightly.yml").read_text())
    matrix = workflow["jobs"]["part"]["strategy"]["matrix"]
    parts = [*matrix["part"], *(each["part"] for each in matrix["include"])]
    in_makefile = re.search(r"NIGHTLY_PARTS := .*,(.*)\)", (ROOT / "Makefile").read_text())[1]
    assert parts == in_makefile.split()
    count = len(matrix["shard"])
    assert matrix["shard"] == [f"{number + 1}/{count}" for number in range(count)]


def test_the_workflows_pass_actionlint():
    assert WORKFLOWS
    command = [tools.tool_path("actionlint"), *WORKFLOWS]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
