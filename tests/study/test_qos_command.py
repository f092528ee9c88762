import csv
import re
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path
from unittest.mock import MagicMock, create_autospec
from xml.etree import ElementTree

import pytest

from stress.cli import main
from stress.clients.kube import KubeError
from stress.cluster.kind.cpu_weight import HIGHEST, WHEN_FULL
from stress.record import events as ev
from stress.record.run_folder import RunFolder
from stress.record.summary import TESTBED, CheckResult, ScenarioResult, Summary
from stress.scenario import Cluster
from stress.study import trials
from stress.study.plan import Trial
from stress.study.results import breakage
from tests.study.made_up import FakeCluster, events_of

SMALL = ["--only=request", "--requests=0,50m", "--cpus=1", "--repeats=1"]


@pytest.fixture
def cluster(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return FakeCluster(monkeypatch)


@pytest.fixture
def latest(tmp_path):
    return tmp_path / "reports" / "latest"


def test_a_study_answers_every_question_and_is_drawn_again(cluster, latest, capsys):
    assert main(["qos", "--cpus=2", "--clusters=1", "--requests=0,50m"]) == 0
    printed = capsys.readouterr()
    for answer in (
        "Request 50m",
        "identical arms differ (A/A control)? On 2 cores: No",
        "Use default, which fails over sooner. In return it loses its leader in shorter pauses.",
        "At 100m, the p99 of writes goes from 5 ms to unfinished",
        "At 250m, this load notices no large cost",
        "100 requests a second, at a p99 of 100 ms",
        "saves 17 reconciles in 10 edits, and adds 500 ms",
        "2.0 times the CPU and 3.0 times the memory",
        "At least 1",
        "Which pool size? On 2 cores: Either 1 or 5",
    ):
        assert answer in printed.out
    assert re.search(r"35/35 .* left", printed.err)
    page = (latest / "study.html").read_text()
    assert page.count("Linux, 2 cores, 8 GiB") == page.count("<polyline") == 1
    assert cluster.loads == {("kubernetes", 100), ("kubernetes", 50), ("light", 4)}
    assert not re.search(r"<script|src=|href=\"http", page)
    assert "BestEffort, 0 shares" in (latest / "study.md").read_text()
    assert len(ElementTree.parse(latest / "study.svg").findall("{*}circle")) == 9
    with (latest / "study.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["arm"] == "no request"]
    assert [row["value"] for row in rows if row["figure"] == "hog_p99"] == ["inf"] * 3
    (latest / "study.html").unlink()
    assert main(["report", str(latest)]) == 0
    assert (latest / "study.html").read_text() == page


def test_by_default_it_opens_with_a_screen_of_answers_and_names_the_machine_once(cluster, latest):
    assert main(["qos"]) == 0
    text = (latest / "study.md").read_text()
    found = text.split("\n\n")[1].splitlines()
    for subject in ("request?", "profile?", "pool size?", "grow to 7?", "against three?", "limit"):
        assert any(subject in line for line in found)
    assert len(found) <= 16
    assert text.count("Linux, 2 cores, 8 GiB") == 1
    assert not any("Too few" in line for line in found)
    assert sum(trial.part == "burst" for trial, *_ in cluster.performed) == 8


@pytest.mark.parametrize(("flags", "rounds"), [([], 6), (["--minutes=1"], 3), (["--repeats=3"], 3)])
def test_an_open_answer_gets_as_many_rounds_again_while_there_is_time(cluster, flags, rounds):
    def starved_at_times(trial):
        is_starved = trial.part == "limit" and trial.limit_m and trial.round % 2
        events = events_of(replace(trial, limit_m=100) if is_starved else trial)
        for group in (each for each in events if isinstance(each, ev.Cgroup)):
            group.quota_cores = trial.limit_m / 1000 or None
        return events

    cluster.events_of = starved_at_times
    assert main(["qos", "--only=limit,footprint", "--limits=250m", "--cpus=1", *flags]) == 0
    parts = Counter(trial.part for trial, *_ in cluster.performed)
    assert parts == {"limit": 2 * rounds, "footprint": 3}
    assert main(["qos", "--resume", "reports/latest"]) == 0
    assert len(cluster.performed) == parts.total()


def test_a_study_whose_events_were_removed_is_not_drawn_over(cluster, latest, capsys):
    assert main(["qos", *SMALL]) == 0
    for folder in filter(Path.is_dir, latest.iterdir()):
        shutil.rmtree(folder)
    before = {file: file.read_bytes() for file in latest.iterdir()}
    assert main(["report", str(latest)]) == 0
    assert "left as it is" in capsys.readouterr().out
    assert {file: file.read_bytes() for file in latest.iterdir()} == before


def test_a_study_that_the_first_release_planned_goes_on_under_its_own_load(cluster, capsys):
    """`format_1.json` is a plan that commit e0a71ec wrote."""
    run = RunFolder.create(Path("reports"), Summary(started=0, environment=cluster.environment))
    shutil.copy(Path(__file__).with_name("format_1.json"), run.path / "study.json")
    assert main(["qos", "--resume", str(run.path)]) == 0
    assert len(cluster.performed) == 37
    assert cluster.loads == {("light", 4)}
    assert "Request 50m" in capsys.readouterr().out


def test_each_trial_runs_under_its_own_budget_and_flags_on_one_cluster(cluster):
    assert main(["qos", "--only=request,footprint", "--cpus=0.5,2", "--repeats=1"]) == 0
    assert cluster.starts == 1
    assert {cpus for _, cpus, _ in cluster.performed} == {0.5, 2}
    for trial, cpus, args in cluster.performed:
        assert cpus == trial.cpus
        assert args == [f"--etcd-cpu-request={value}" for value in trial.settings.values()]


def test_a_burst_that_may_fill_every_core_leaves_the_harness_some(cluster):
    assert main(["qos", "--only=footprint,burst", "--cpus=1,2", "--repeats=1"]) == 0
    assert cluster.weights == {("footprint", HIGHEST), ("burst", WHEN_FULL)}
    assert cluster.weight == HIGHEST


def test_a_burst_gives_up_on_the_clusters_that_do_not_arrive_in_time(monkeypatch):
    monkeypatch.setattr(trials, "MOST_GROWTH_S", 0)
    grown, creeping = (create_autospec(Cluster, instance=True) for _ in range(2))
    grown.looks_settled.return_value, creeping.looks_settled.return_value = True, False
    etcd = MagicMock(**{"create.side_effect": [grown, creeping]})
    trials.act(etcd, Trial(part="burst", cpus=2, arm="", clusters=2), trials.Hog(2, 250))
    assert (grown.give_up.called, creeping.give_up.called) == (False, True)
    assert creeping.settle.call_count == 1  # at its first size


def test_an_interrupted_study_goes_on_where_it_stopped(cluster, latest, capsys):
    def interrupt_the_second(trial):
        if len(cluster.performed) == 1:
            raise KeyboardInterrupt
        return events_of(trial)

    cluster.events_of = interrupt_the_second
    assert main(["qos", *SMALL]) == 130
    assert "qos --resume" in capsys.readouterr().err
    assert "1 of 3 trials have not run" in (latest / "study.md").read_text()
    cluster.events_of, cluster.environment["cgroup"] = events_of, 2
    assert main(["qos", "--resume", str(latest)]) == 2
    assert "cgroup was 1, and is now 2" in capsys.readouterr().err
    cluster.environment["cgroup"] = 1
    assert main(["qos", "--resume", str(latest)]) == 0
    assert len({trial.id for trial, *_ in cluster.performed}) == len(cluster.performed) == 3


def test_lost_data_is_an_error_that_resuming_does_not_erase(cluster, latest):
    def lose_a_key(trial):
        events = events_of(trial)
        next(each for each in events if isinstance(each, ev.Contents)).values.popitem()
        return events

    cluster.events_of = lose_a_key
    assert main(["qos", *SMALL]) == 1
    assert "DATA LOST" in (latest / "study.html").read_text()
    cluster.events_of = events_of
    assert main(["qos", "--resume", str(latest)]) == 1


def test_a_trial_that_broke_is_an_error_until_it_is_run_again(cluster, latest, capsys):
    cluster.events_of = lambda trial: events_of(trial) if trial.request_m else 1 / 0
    assert main(["qos", *SMALL]) == 1
    assert "gave no figures: division by zero" in capsys.readouterr().out
    cluster.events_of = events_of
    assert main(["qos", "--resume", str(latest)]) == 0


def test_a_clean_up_that_times_out_does_not_end_the_study(cluster, capsys):
    cluster.clean_up_error = KubeError(0, "timed out")
    assert main(["qos", *SMALL]) == 0
    assert capsys.readouterr().err.count("its clean-up failed") == 3


def test_an_arm_that_does_not_fit_the_node_is_skipped_with_the_reason(cluster, latest):
    assert main(["qos", *SMALL, "--requests=50m,500m"]) == 0
    assert {trial.request_m for trial, *_ in cluster.performed} == {50}
    assert "it requests 1750m, and the node has 1050m" in (latest / "study.md").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--only=reqest", "request"),
        ("--cpus=1,64", "only 2 available"),
        ("--cpus=1,1000m", "each value once"),
        ("--cpus=1,", "empty"),
        ("--requests=lots", "not a CPU quantity"),
        ("--limits=0", "smallest limit"),
        ("--limits=20m", "below the members' request"),
        ("--repeats=0", "from 1 to 100"),
        ("--quick --full", "choose one"),
        ("--resume=nowhere", "is not a run"),
        ("--resume=nowhere --repeats=5", "leave the other flags out"),
    ],
)
def test_bad_input_is_refused_before_anything_starts(cluster, tmp_path, capsys, flags, message):
    assert main(["qos", *flags.split()]) == 2
    assert message in capsys.readouterr().err
    assert not cluster.starts
    assert not list(tmp_path.iterdir())


def test_a_trial_in_which_the_testbed_died_counts_as_broken():
    death = CheckResult(name=TESTBED, verdict="inconclusive", detail="the node has stopped")
    result = ScenarioResult(id="t", tier=None, verdict="inconclusive", checks=[death], duration_s=1)
    assert "the node has stopped" in breakage(result)
