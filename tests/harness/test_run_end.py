"""The controller, with a stand-in for the cluster, in pytest processes of their own."""

import os
import subprocess
import sys

import pytest

from stress.record.run_folder import RunFolder

CONFTEST = """
from contextlib import nullcontext
from types import SimpleNamespace

from stress.cluster.kind import lifecycle
from stress.pytest_run.handoff import WorkerConfig

def pytest_configure(config):
    testbed = SimpleNamespace(environment={}, warnings=[], breakdown=lambda: None)
    lifecycle.running = lambda settings: nullcontext(testbed)
    WorkerConfig.post = lambda self, place: None  # no test here reads it

def pytest_collection_modifyitems(config):
    from stress.plugin import _HANDOFF_FOLDER

    config.stash[_HANDOFF_FOLDER].mkdir(exist_ok=True)  # as a scenario would
"""
TESTS = """
import os, signal, time

def test_first():
    {first}

def test_second():
    time.sleep(0.5)

def test_third():
    pass

def test_last():
    {last}
"""


def run_pytest(tmp_path, conftest, tests, *args):
    (tmp_path / "pytest.ini").touch()
    (tmp_path / "conftest.py").write_text(conftest)
    (tmp_path / "test_it.py").write_text(tests)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "etcd-stress", "-p", "xdist", *args],
        cwd=tmp_path,
        env={**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    ("first", "last", "args", "has_an_end"),
    [
        ("assert False", "pass", [], True),
        ("assert False", "pass", ["-k", "not third"], True),
        ("assert False", "pass", ["-n", "1"], True),
        ("pass", "assert False", ["-x"], True),
        ("assert False", "pass", ["-x"], False),
        ("assert False", "pass", ["-x", "-n", "1"], False),
        ("pass", "raise KeyboardInterrupt", [], False),
        ("os.kill(os.getpid(), signal.SIGTERM); time.sleep(9)", "pass", [], False),
    ],
)
def test_a_run_has_an_end_only_if_every_test_finished(tmp_path, first, last, args, has_an_end):
    output = run_pytest(tmp_path, CONFTEST, TESTS.format(first=first, last=last), *args)
    assert "Report: " in output, output
    summary = RunFolder.open(tmp_path / "reports/latest").summary()
    assert (summary.duration_s is not None) == has_an_end, output


RAISING = """
from contextlib import contextmanager
from pathlib import Path

from stress.pytest_run import worker
from stress.record.summary import CheckResult, ScenarioResult

def conclude(error):
    verdict = "fail" if isinstance(error, AssertionError) else "inconclusive"
    check = CheckResult(name="scenario", verdict=verdict, detail="what the record says")
    return ScenarioResult(id="s", tier=None, verdict=verdict, checks=[check])

@contextmanager
def run_in_turn(self, item):
    self._settings = SimpleNamespace(allow_inconclusive=False)
    item.stash[worker._SCENARIO_RUN] = SimpleNamespace(
        conclude=conclude, folder=Path("evidence"), death=None, result=conclude(None)
    )
    yield

worker.Worker.run_in_turn = run_in_turn
"""


@pytest.mark.parametrize(
    ("body", "outcome"), [("assert 1 == 2", "1 failed"), ("etcd.no_such_verb()", "1 inconclusive")]
)
def test_a_scenario_that_raises_shows_its_verdict_and_its_own_line(tmp_path, body, outcome):
    output = run_pytest(tmp_path, CONFTEST + RAISING, f"def test_it(etcd):\n    {body}\n")
    assert "what the record says" in output, output
    assert f"test_it.py:2: in test_it\n    {body}" in output
    assert outcome in output.splitlines()[-1]


ATTEMPTS = """
from contextlib import contextmanager

from stress.pytest_run import worker
from stress.record.run_folder import RunFolder
from stress.record.summary import CheckResult, worst

OUTCOMES = iter({outcomes})

@contextmanager
def run_in_turn(self, item):
    run = RunFolder.open(item.config.rootpath / "reports/latest")
    self._handed_over = SimpleNamespace(run=run)
    self._settings = SimpleNamespace(allow_inconclusive=False, rerun_args=list)
    result, folder = self._unjudged(item), run.scenario_folder(item.nodeid)
    for word in next(OUTCOMES).split():
        verdict = {{"machine": "inconclusive", "known": "fail"}}.get(word, word)
        check = CheckResult(name=word, verdict=verdict, detail=word, machine=word == "machine")
        check.known = "expected" if word == "known" else None
        result.checks.append(check)
    result.verdict = worst(check.verdict for check in result.checks)
    (folder / "events.jsonl").write_text("")
    run.put(result)
    item.stash[worker._SCENARIO_RUN] = SimpleNamespace(
        conclude=lambda error: result, folder=folder, death=None, result=result
    )
    yield

worker.Worker.run_in_turn = run_in_turn
"""


@pytest.mark.parametrize(
    ("outcomes", "attempts", "last_line"),
    [
        (["machine", "pass"], 2, "1 passed"),
        (["machine", "fail"], 2, "1 failed"),
        (["machine", "machine", "pass"], 2, "1 inconclusive"),
        (["fail", "pass"], 1, "1 failed"),
        (["fail machine", "pass"], 1, "1 failed"),
        (["known machine", "pass"], 1, "1 inconclusive"),
        (["inconclusive machine", "pass"], 1, "1 inconclusive"),
    ],
)
def test_only_the_machine_earns_a_second_attempt(tmp_path, outcomes, attempts, last_line):
    conftest = CONFTEST + ATTEMPTS.format(outcomes=outcomes)
    output = run_pytest(tmp_path, conftest, "def test_it(etcd):\n    pass\n")
    assert last_line in output.splitlines()[-1], output
    assert ("was run once more" in output) == (attempts == 2)
    run = RunFolder.open(tmp_path / "reports/latest")
    (result,) = run.summary().scenarios
    files = {run.events_path(each) for each in (result, *result.earlier_attempts)}
    assert len(files) == attempts
    assert all(file.exists() for file in files)
