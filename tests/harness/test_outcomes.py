"""pytest's own outcomes against summary.json, junit.xml and the exit code of `check`."""

import os
import re
import subprocess
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from stress.record.run_folder import RunFolder
from stress.report import commands, wording
from tests.report.saved_runs import healthy, new_run, save

ROOT = Path(__file__).parents[2]
CASES = Path(__file__).with_name("outcome_cases.py").read_text()
PLUGINS = ("etcd-stress", "xdist", "rerunfailures", "timeout", "tests.harness.fake_testbed")
ALLOW = "--stress-allow-inconclusive"
PASSING = "def test_fine(etcd):\n    etcd.expect('ok', True, 'fine')\n"
DOUBTFUL = "def test_doubt(etcd):\n    etcd.presume(False, 'the moon is full')\n"
# Beside pytest's own reporters, in the process that they are in.
WITNESS = """
import os

def pytest_runtest_logreport(report):
    if "PYTEST_XDIST_WORKER" not in os.environ:
        outcome = "xfailed" if report.skipped and hasattr(report, "wasxfail") else report.outcome
        with open("heard", "a") as file:
            print(report.nodeid, report.when, outcome, file=file)
"""


def run_pytest(folder, tests, *args, conftest=""):
    (folder / "pytest.ini").touch()
    (folder / "conftest.py").write_text(WITNESS + conftest)
    (folder / "test_it.py").write_text(tests)
    plugins = [word for name in PLUGINS for word in ("-p", name)]
    outer = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "--assert=plain", *plugins, *args],
        cwd=folder,
        env={**outer, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": str(ROOT)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
        check=False,
    )
    assert "INTERNALERROR" not in done.stdout, done.stdout
    return done.returncode, done.stdout


def latest(folder):
    return RunFolder.open(folder / "reports/latest")


def heard_by_pytest(folder):
    heard = defaultdict(set)
    for node_id, when, outcome in map(str.split, (folder / "heard").read_text().splitlines()):
        if when != "teardown" or outcome == "failed":
            heard[node_id].add(outcome if (when, outcome) != ("setup", "passed") else "")
    order = ("failed", "xfailed", "passed", "skipped")
    return {
        node_id: next(each for each in order if each in seen) for node_id, seen in heard.items()
    }


def told_by_junit(run):
    told = {}
    for case in ElementTree.parse(run.path / "junit.xml").iter("testcase"):
        kinds = [f"{each.tag} {each.get('type')}" for each in case if each.get("type")]
        told[case.get("name")] = ", ".join(kinds)
    return told


def check_of(run, results, allowed):
    """The exit code of `check`, had the run held only these."""
    with run.edit() as summary:
        summary.scenarios = [replace(each) for each in results]
    return commands.check(run.path, allowed)


@pytest.mark.parametrize(
    "args", [["-n", "1", "--max-worker-restart=9"], [ALLOW, "-k", "not worker"]], ids=" ".join
)
def test_every_report_agrees_with_pytest(tmp_path, args):
    status, output = run_pytest(tmp_path, CASES, *args)
    allowed, run = ALLOW in args, latest(tmp_path)
    summary, heard, junit = run.summary(), heard_by_pytest(tmp_path), told_by_junit(run)
    results = {each.id: each for each in summary.scenarios}
    assert summary.duration_s is not None, output
    assert status == commands.check(run.path, allowed) == 1
    names = re.findall(r"def (test_\w+)", CASES)
    assert len(heard) == len([name for name in names if not allowed or "worker" not in name])
    assert sorted(heard) == sorted([*results, *summary.skipped])
    wanted = {
        "pass": ("passed", "pass", "", 0),
        "known": ("xfailed", "known", "skipped known-failure", 0),
        "skipped": ("skipped", "skipped", "skipped skipped", 0),
        "fail": ("failed", "fail", "failure fail", 1),
        "error": ("failed", "inconclusive", "error inconclusive", 1),
        "inconclusive": (
            "passed" if allowed else "failed",
            "inconclusive",
            "error inconclusive",
            int(not allowed),
        ),
    }
    found, expected = {}, {}
    for node_id, outcome in heard.items():
        name, result = node_id.partition("::")[2], results.get(node_id)
        beside_a_pass = [results["test_it.py::test_pass"], *filter(None, [result])]
        found[name] = (
            "skipped" if name == "test_skipped_by_xfail" and outcome == "xfailed" else outcome,
            wording.outcome(result) if result else "skipped",
            junit[name],
            check_of(run, beside_a_pass, allowed),
        )
        expected[name] = wanted[name.split("_")[1]]
    assert found == expected, output
    for result in results.values():
        count = int(number[1]) if (number := re.search(r"(\d)_attempts", result.id)) else 1
        files = {run.events_path(each) for each in (result, *result.earlier_attempts)}
        assert len(files) == count, result.id
        assert count == 1 or all(file.exists() for file in files), result.id
    assert "attempt 1 failed, which no rerun undoes. no-data-loss: an acknowledged" in output
    assert "was run once more, alone" in output
    assert "in test_inconclusive_exits\n    sys.exit(0)" in output


def test_unittests_own_outcomes_agree_too(tmp_path):
    tests = """
import pytest, unittest

class Case(unittest.TestCase):
    @pytest.fixture(autouse=True)
    def act(self, etcd):
        etcd.expect("ok", True, "fine")

    def test_fail(self):
        self.fail()

    @unittest.expectedFailure
    def test_known(self):
        self.fail()

    def test_skipped(self):
        self.skipTest("no")
"""
    run_pytest(tmp_path, tests)
    assert told_by_junit(latest(tmp_path)) == {
        "Case::test_fail": "failure fail",
        "Case::test_known": "skipped known-failure",
        "Case::test_skipped": "skipped skipped",
    }


def test_runxfail_makes_a_known_failure_fail_everywhere(tmp_path):
    known = (
        "def test_it(etcd):\n    etcd.expect_failure('a', 'bug')\n    etcd.expect('a', False, '')"
    )
    status, _ = run_pytest(tmp_path, known, "--runxfail")
    assert status == commands.check(latest(tmp_path).path, True) == 1
    assert told_by_junit(latest(tmp_path)) == {"test_it": "failure fail"}


@pytest.mark.parametrize(
    "args", [["--keep-duplicates", "test_it.py", "test_it.py"], ["--dist=each", "-n", "1"]], ids=str
)
def test_running_one_id_twice_is_refused(tmp_path, args):
    status, output = run_pytest(tmp_path, PASSING, *args)
    assert status == pytest.ExitCode.USAGE_ERROR, output
    assert "one result for each id" in output


def test_allowing_inconclusive_needs_a_pass(tmp_path):
    status, output = run_pytest(tmp_path, DOUBTFUL, ALLOW)
    assert status == commands.check(latest(tmp_path).path, True) == 1
    assert "No scenario passed" in output
    assert "1 inconclusive" in output.splitlines()[-1]


@pytest.mark.parametrize("args", [[], ["-n", "1"]], ids=str)
def test_a_collection_error_is_in_every_report(tmp_path, args):
    (tmp_path / "test_broken.py").write_text("import no_such_module\n")
    status, output = run_pytest(tmp_path, PASSING, *args)
    run = latest(tmp_path)
    (broken,) = (each for each in run.summary().scenarios if each.verdict != "pass")
    assert status, output
    assert "no_such_module" in wording.cause(broken)
    assert told_by_junit(run)["test_broken.py"] == "error inconclusive"
    assert commands.check(run.path, True) == 1


def test_a_lone_broken_file_outdates_the_latest_run_but_makes_no_first_one(tmp_path):
    run_pytest(tmp_path, f"{PASSING}(")
    assert not (tmp_path / "reports").exists()
    save(new_run(tmp_path / "reports"), "fine", healthy())
    run_pytest(tmp_path, f"{PASSING}(")
    assert commands.check(latest(tmp_path).path, True) == 1


@pytest.mark.parametrize("error", ["StressError('the operator is not ready')", "KeyboardInterrupt"])
def test_a_cluster_that_does_not_start_outdates_the_latest_run(tmp_path, error):
    failing = f"""
from stress.cluster.kind import lifecycle
from stress.errors import StressError

def running(settings):
    raise {error}

def pytest_sessionstart():
    lifecycle.running = running
"""
    save(new_run(tmp_path / "reports"), "fine", healthy())
    status, output = run_pytest(tmp_path, PASSING, conftest=failing)
    assert status, output
    assert commands.check(latest(tmp_path).path, True) == 1
    assert error.partition("(")[0] in (latest(tmp_path).path / "summary.md").read_text()


TOO_LITTLE_COVERAGE = """
import pytest

@pytest.hookimpl(wrapper=True)
def pytest_runtestloop(session):
    yield
    session.testsfailed += 1
    return True
"""
WARNING = "import warnings\ndef pytest_runtest_call():\n    warnings.warn('old')"


@pytest.mark.parametrize(
    ("conftest", "args"),
    [
        (TOO_LITTLE_COVERAGE, []),
        ("def pytest_sessionfinish(session):\n    session.exitstatus = 1", []),
        ("def pytest_unconfigure():\n    raise RuntimeError", []),
        pytest.param(
            WARNING,
            ["--max-warnings=0"],
            marks=pytest.mark.skipif(
                not hasattr(pytest.ExitCode, "MAX_WARNINGS_ERROR"), reason="pytest is too old"
            ),
        ),
    ],
    ids=["in the loop", "at the finish", "after it", "too many warnings"],
)
def test_a_failure_of_pytests_own_is_in_every_report(tmp_path, conftest, args):
    status, output = run_pytest(tmp_path, PASSING, *args, conftest=conftest)
    run = latest(tmp_path)
    assert status, output
    assert commands.check(run.path, True) == 1
    assert told_by_junit(run) == {"test_fine": "", "pytest": "error inconclusive"}
    assert "1 inconclusive" in (run.path / "summary.md").read_text()


def test_the_wait_for_a_turn_is_not_timed(tmp_path):
    held = """
import threading, pytest
from pytest_etcd_stress.plugin import HANDOFF_FOLDER
from stress.pytest_run.gate import Gate
from stress.pytest_run.handoff import place_of_cluster

@pytest.fixture(autouse=True)
def another_has_the_turn(request):
    place = place_of_cluster(request.config.stash[HANDOFF_FOLDER], 0)
    turn = Gate(place / "gate", 1).turn("alone")
    turn.__enter__()
    threading.Timer(1.5, turn.__exit__, [None] * 3).start()
"""
    status, output = run_pytest(tmp_path, PASSING + DOUBTFUL, ALLOW, "--timeout=1", conftest=held)
    assert status == commands.check(latest(tmp_path).path, True) == 0, output
    assert latest(tmp_path).summary().scenarios[0].waited_s > 1


def test_an_operator_that_cannot_be_restored_leaves_the_rest_inconclusive(tmp_path):
    dying = """
import os, pathlib, pytest

pytestmark = pytest.mark.tier3

def test_dies(etcd):
    pathlib.Path("stuck").touch()
    os._exit(1)
"""
    run_pytest(tmp_path, dying + PASSING, "-n", "1")
    _, after = latest(tmp_path).summary().scenarios
    assert after.verdict == "inconclusive"
    assert "could not be restored after test_it.py::test_dies" in wording.cause(after)


FILLING = """
import errno, os, pathlib

real_open = pathlib.Path.open

def open_unless_full(path, mode="r", *args, **kwargs):
    is_here = path.absolute().is_relative_to(os.getcwd())
    if "r" not in mode and is_here and os.path.exists("full"):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    return real_open(path, mode, *args, **kwargs)

pathlib.Path.open = open_unless_full
"""


@pytest.mark.parametrize(
    ("conftest", "body", "args"),
    [
        ("def pytest_collection():\n    open('full', 'w')", "pass", []),
        ("", "open('full', 'w')", ["-n", "1"]),
        ("def pytest_runtest_logfinish():\n    open('full', 'w')", "pass", ["-k", "fine"]),
    ],
    ids=["at the start", "in a worker", "at the end"],
)
def test_a_full_disk_ends_in_one_message(tmp_path, conftest, body, args):
    tests = f"{PASSING}    {body}\n{PASSING.replace('test_fine', 'test_next')}"
    status, output = run_pytest(tmp_path, tests, *args, conftest=FILLING + conftest)
    assert status, output
    assert output.count("the disk is full") == 1, output
    assert not re.search(r"Traceback|\.py:\d+: in |^E  ", output, re.MULTILINE), output
    assert commands.check(tmp_path / "reports/latest", True)
