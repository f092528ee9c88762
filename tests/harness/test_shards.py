"""Shards that pytest ran, merged."""

import pytest

from stress.report.commands import check, report
from tests.harness.test_outcomes import PASSING, run_pytest

TESTS = "".join(PASSING.replace("fine(", f"{name}(") for name in ("ant", "bee", "cow", "doe"))


@pytest.mark.parametrize(
    ("first", "second", "is_whole"),
    [
        (["1/2", "-k", "not doe"], ["2/2", "--deselect=test_it.py::test_doe", "-n", "1"], True),
        (["1/2", "-k", "not doe"], ["2/2", "-k", "not ant"], False),
        (["1/3", "-k", "ant or bee"], ["2/3", "-k", "ant or bee"], True),
    ],
    ids=["the same scenarios", "as many others", "none left for the last"],
)
def test_shards_make_a_whole_only_of_one_selection(tmp_path, capsys, first, second, is_whole):
    for args in (first, second):
        status, output = run_pytest(tmp_path, TESTS, "--stress-shard", *args)
        assert status == 0, output
    report([tmp_path / "reports"], tmp_path / "merged")
    assert ("selected different scenarios" in capsys.readouterr().out) != is_whole
    assert (check(tmp_path / "merged", False) == 0) == is_whole


def test_costs_from_latest_stay_those_of_the_run_before(tmp_path):
    assert run_pytest(tmp_path, TESTS)[0] == 0
    status, output = run_pytest(tmp_path, TESTS, "-n", "1", "--stress-costs", "reports/latest")
    assert status == 0, output
