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
from stress.pytest_run.handoff import Times, WorkerConfig, post_times

def pytest_configure(config):
    testbed = SimpleNamespace(environment={}, warnings=[], breakdown=lambda: None)
    lifecycle.running = lambda settings: nullcontext(testbed)
    WorkerConfig.post = lambda self, place: None  # no test here reads it

def pytest_collection_modifyitems(config):
    from stress.plugin import _HANDOFF_FOLDER

    config.stash[_HANDOFF_FOLDER].mkdir(exist_ok=True)  # as a scenario would
    post_times(config.stash[_HANDOFF_FOLDER], Times({}, {}))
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
