"""The marker `operator_settings`, with a stand-in for the cluster."""

import pytest

from tests.harness.test_outcomes import latest, run_pytest

HEAD = """
import os, signal
import pytest
from tests.harness.fake_testbed import STUCK, operator
"""
SLOW, QUICK = "--debounce=1s", "--debounce=0s"


def scenario(name, flag=None, then="pass"):
    mark = f"operator_settings(debounce={flag.partition('=')[2]!r})" if flag else "tier3"
    return f"""
@pytest.mark.{mark}
def test_{name}(etcd):
    etcd.expect("flags", operator()["args"] == {[flag] if flag else []}, str(operator()))
    {then}
"""


def verdicts(folder):
    return {each.id[-1]: each.verdict for each in latest(folder).summary().scenarios}


def test_those_with_the_same_flags_share_one_restart(tmp_path):
    tests = scenario("a", SLOW) + scenario("b", QUICK) + scenario("c") + scenario("d", SLOW)
    status, output = run_pytest(tmp_path, HEAD + tests)
    assert status == 0, output
    assert (tmp_path / "starts").read_text().splitlines() == ["", QUICK, SLOW]


def test_flags_that_a_scenario_sets_itself_do_not_reach_the_next(tmp_path):
    tests = scenario("a", SLOW, "etcd.operator.configure(workers=3)") + scenario("b", SLOW)
    status, output = run_pytest(tmp_path, HEAD + tests)
    assert status == 0, output


def test_a_scenario_without_the_marker_gets_the_defaults_back(tmp_path):
    backwards = "def pytest_collection_finish(session):\n    session.items.reverse()\n"
    tests = scenario("a") + scenario("b", SLOW)
    status, output = run_pytest(tmp_path, HEAD + tests, conftest=backwards)
    assert status == 0, output
    assert (tmp_path / "starts").read_text().splitlines() == ["", SLOW, ""]


def test_flags_are_set_again_after_a_worker_has_died(tmp_path):
    tests = scenario("a", SLOW, "os.kill(os.getpid(), signal.SIGKILL)") + scenario("b", SLOW)
    run_pytest(tmp_path, HEAD + tests, "-n1")
    assert verdicts(tmp_path) == {"a": "inconclusive", "b": "pass"}


def test_an_operator_that_does_not_start_with_them_proves_nothing(tmp_path):
    tests = scenario("a", then="STUCK.touch()") + scenario("b", SLOW)
    _, output = run_pytest(tmp_path, HEAD + tests)
    assert verdicts(tmp_path) == {"a": "pass", "b": "inconclusive"}
    assert f"the operator did not start with {SLOW}" in output


@pytest.mark.parametrize(
    ("given", "said"), [("debouce='1s'", "debounce"), ("'--debounce=1s'", "write it like")]
)
def test_a_mistaken_marker_is_refused(tmp_path, given, said):
    test = f"@pytest.mark.operator_settings({given})\ndef test_it(etcd):\n    pass\n"
    status, output = run_pytest(tmp_path, HEAD + test)
    assert (status, said in output) == (4, True), output
