"""The two commands, with the cluster replaced by an operator that fails as it shrinks."""

import json
import signal
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from stress import cli
from stress.explore import command, runner
from stress.record.summary import CheckResult
from tests.explore.stand_in import StandIn

EXAMPLE = str(Path(__file__).parents[2] / "examples/schedule.yaml")


@pytest.fixture
def bench(monkeypatch, tmp_path, no_waiting):
    bench = SimpleNamespace(verdict="fail", otherwise="pass", known=None, runs=0, stop_at=None)
    bench.check, bench.more_checks = "volumes", lambda calls, shrinks: []
    bench.breaks = bench.broken = False  # after the first failure, no cluster comes up

    def perform(testbed, settings, run, unjudged, act):
        bench.runs += 1
        if bench.runs == bench.stop_at:
            raise KeyboardInterrupt
        if bench.broken:
            check = CheckResult(name="volumes", verdict="fail", detail="it never came up")
            return replace(unjudged, verdict="fail", checks=[check], duration_s=1.0)
        act(etcd := StandIn())
        sizes = [call[1] for call in etcd.calls if call[0] in ("create", "scale")]
        verdict = bench.verdict if sizes != sorted(sizes) else bench.otherwise
        bench.broken = bench.breaks and verdict == "fail"
        check = CheckResult(name=bench.check, verdict=verdict, detail="<b>left", known=bench.known)
        names = bench.more_checks({call[0] for call in etcd.calls}, sizes != sorted(sizes))
        more = [CheckResult(name=name, verdict="fail", detail="") for name in names]
        return replace(unjudged, verdict=verdict, checks=[check, *more], duration_s=1.0)

    testbed = SimpleNamespace(environment={"seed": 1}, ensure_etcd=lambda *_: None)
    monkeypatch.setattr(command.lifecycle, "running", lambda _: nullcontext(testbed))
    monkeypatch.setattr(runner, "run_scenario", perform)
    exploration = command.Exploration
    monkeypatch.setattr(
        command, "Exploration", lambda **keys: exploration(**keys, clock=lambda: 10 * bench.runs)
    )
    monkeypatch.chdir(tmp_path)
    bench.folder = tmp_path / "reports/latest"
    bench.data = lambda: json.loads((bench.folder / "explore.json").read_text())
    handler = signal.getsignal(signal.SIGTERM)
    yield bench
    signal.signal(signal.SIGTERM, handler)


def test_many_failures_of_one_kind_are_one_finding_that_replays(bench, capsys):
    assert cli.main(["explore", "--minutes=5", "--seed=1"]) == 1
    (finding,) = bench.data()["findings"]
    assert (finding["schedule"], finding["failed"]) == ("start at 2; scale 1", 5)
    assert len(finding["seen_in"]) > 2
    assert "FOUND volumes: 1 step, failed 5 of 5" in capsys.readouterr().out
    assert "&lt;b&gt;left" in (bench.folder / "explore.html").read_text()
    assert "| shrink |" in (bench.folder / "explore.md").read_text()
    for name in ("report.html", "junit.xml", "finding-1.py", "shrinking/report.html"):
        assert (bench.folder / name).exists()
    assert cli.main(["replay", str(bench.folder / "finding-1.yaml"), "--times=2"]) == 1
    assert "volumes failed 2 of 2" in capsys.readouterr().out


def test_a_check_that_only_follows_another_is_no_finding_of_its_own(bench):
    bench.more_checks = lambda calls, shrinks: ["converged"] * shrinks
    assert cli.main(["explore", "--minutes=5", "--seed=1"]) == 1
    assert [finding["check"] for finding in bench.data()["findings"]] == ["volumes"]


def test_a_bug_that_shows_only_beside_a_known_one_is_still_found(bench):
    bench.more_checks = lambda calls, shrinks: ["durability"] * (shrinks and "crash" in calls)
    assert cli.main(["explore", "--minutes=10", "--seed=1"]) == 1
    first, *later = bench.data()["findings"]
    assert (first["check"], first["schedule"]) == ("volumes", "start at 2; scale 1")
    assert {finding["check"] for finding in later} == {"durability"}


def test_runs_that_fail_before_any_step_neither_shrink_a_finding_nor_give_it_a_rate(bench):
    bench.breaks = True
    assert cli.main(["explore", "--findings=1", "--seed=1"]) == 1
    (finding,) = bench.data()["findings"]
    assert finding["runs"] == 0
    assert "never came up" not in (bench.folder / "explore.md").read_text()


def test_exploring_stops_on_a_broken_kubernetes_and_blames_no_operator(bench, capsys):
    bench.verdict = bench.otherwise = "inconclusive"
    bench.check = "kubernetes"
    assert cli.main(["explore", "--minutes=5", "--seed=1", "--allow-inconclusive"]) == cli.BAD_INPUT
    assert "the kind cluster is broken" in capsys.readouterr().err
    assert (bench.runs, bench.data()["findings"]) == (1, [])
    assert (bench.folder / "report.html").exists()


def test_an_interruption_while_shrinking_keeps_the_finding(bench):
    bench.otherwise, bench.stop_at = "fail", 3
    assert cli.main(["explore", "--seed=1"]) == cli.INTERRUPTED
    (finding,) = bench.data()["findings"]
    assert finding["runs"] == 0
    assert cli.main(["replay", str(bench.folder / finding["file"]), "--dry-run"]) == 0
    assert (bench.folder / "report.html").exists()


@pytest.mark.parametrize(
    ("verdict", "otherwise", "known", "flags", "status"),
    [
        ("pass", "pass", None, [], 0),
        ("fail", "pass", "it always did", [], 0),
        ("inconclusive", "pass", None, [], 1),
        ("inconclusive", "pass", None, ["--allow-inconclusive"], 0),
        ("inconclusive", "inconclusive", None, ["--allow-inconclusive"], 1),
    ],
)
def test_exit_codes_with_no_finding(bench, capsys, verdict, otherwise, known, flags, status):
    bench.verdict, bench.otherwise, bench.known = verdict, otherwise, known
    assert cli.main(["explore", "--minutes=1", "--seed=1", *flags]) == status
    assert bench.data()["findings"] == []
    assert "warning" not in capsys.readouterr().out


@pytest.mark.parametrize(
    "words",
    [
        ["explore", "--minutes=nan"],
        ["explore", "--shrink-minutes=-1"],
        ["explore", "--findings=0"],
        ["explore", "--max-size=10"],
        ["replay", EXAMPLE, "--times=x"],
        ["replay", "absent.yaml"],
    ],
)
def test_bad_input_is_refused_before_anything_starts(bench, capsys, words):
    assert cli.main(words) == cli.BAD_INPUT
    assert words[-1].partition("=")[0] in capsys.readouterr().err
    assert not bench.folder.parent.exists()


def test_only_the_releases_that_upgrades_go_between_are_loaded(bench, monkeypatch):
    loaded = []
    testbed = SimpleNamespace(
        environment={"seed": 1},
        ensure_etcd=lambda image, version: loaded.append(version[:4]),
    )
    monkeypatch.setattr(command.lifecycle, "running", lambda _: nullcontext(testbed))
    cli.main(["explore", "--minutes=1", "--seed=1"])
    assert loaded == ["v3.5", "v3.6"]
