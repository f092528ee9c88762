from pathlib import Path

import pytest

from stress.record.summary import CheckResult, ScenarioResult, Summary
from stress.report.terminal import explain, summary_table

METRICS = {
    "time_to_healthy_s": 12.34,
    "longest_write_gap_ms": 1480.2,
    "acked_writes": 100800,
    "lost_writes": 0,
    "etcd_cpu_s": 123.45,
    "peak_busy_cores": 1.987,
}


def scenario(name="grow", verdict="pass", **fields):
    return ScenarioResult(id=f"tiers/test_a.py::test_{name}", tier=2, verdict=verdict, **fields)


def table(*scenarios, width=100, color=False, **fields):
    return summary_table(Summary(scenarios=list(scenarios), **fields), width, color)


@pytest.mark.parametrize("width", [80, 100])
def test_a_row_keeps_every_figure_and_the_parameters_of_a_long_name(width):
    long = scenario("crash_" * 15 + "[3-7]", "inconclusive", metrics=METRICS, duration_s=185)
    lines = table(long, width=width).splitlines()
    assert max(map(len, lines)) <= width
    verdict, tier, name, *figures = lines[2].split()
    assert (verdict, tier) == ("INCONCL", "2")
    assert name.startswith("crash_")
    assert name.endswith("[3-7]")
    assert figures == ["3m05s", "12.3s", "1480", "100800", "0", "123.5", "1.99"]


def test_what_was_not_measured_is_not_shown_as_zero():
    row = table(scenario(metrics={"lost_writes": None})).splitlines()[2]
    assert row.split()[3:] == ["-"] * 7


def test_the_environment_warnings_and_counts_follow_the_table():
    text = table(
        scenario("a"),
        scenario("b", "fail"),
        environment={"cpus": 2.0, "etcd": "3.6.1", "profile": None},
        warnings=["too few workers"],
        skipped={"c": "no failpoints"},
        duration_s=61,
    )
    assert text.splitlines()[-3:] == [
        "cpus=2, etcd=3.6.1",
        "warning: too few workers",
        "1 failed, 1 passed, 1 skipped in 61.0s",
    ]


def test_an_empty_run_says_so():
    assert table(duration_s=1) == "no scenarios ran in 1.0s"


def test_names_are_neither_markup_nor_escape_codes():
    text = table(scenario("a[/bold]\x1b[2J"))
    assert r"a[/bold]\x1b[2J" in text
    assert "\x1b" not in text
    assert "\x1b[" in table(scenario(), color=True)


def test_a_failure_says_what_when_where_and_how_to_run_it_again():
    checks = [
        CheckResult(name="hashes", verdict="pass", detail="agree"),
        CheckResult(name="gaps", verdict="inconclusive", detail="the disk stalled"),
        CheckResult(name="durability", verdict="fail", detail="3 lost", t=4.5, step="scale to 1"),
    ]
    result = scenario(verdict="fail", checks=checks, rerun="pytest -k grow")
    assert explain(result, Path("reports/1/grow")).splitlines() == [
        "FAIL tiers/test_a.py::test_grow",
        '  durability failed at 4.50s during "scale to 1":',
        "    3 lost",
        "  also inconclusive: gaps",
        "  evidence: reports/1/grow",
        "  run it again: pytest -k grow",
    ]


def test_the_cause_leads_and_its_results_get_a_line_each():
    stuck = "not settled\nc-2 keeps ending: etcd exited with code 2\n  panic: no such flag"
    checks = [
        CheckResult(name="volumes", verdict="fail", detail="an old claim"),
        CheckResult(name="converged", verdict="fail", detail=stuck),
        CheckResult(name="status", verdict="fail", detail="wrong " * 100),
        CheckResult(name="hashes", verdict="inconclusive", detail="no hash"),
    ]
    lines = explain(scenario(verdict="fail", checks=checks), Path()).splitlines()
    assert lines[1:4] == ["  volumes failed:", "    an old claim", "  converged failed:"]
    assert lines[6] == "      panic: no such flag"
    assert lines[7].startswith("  status failed too: wrong")
    assert len(lines[7]) < 200


def test_every_failure_says_when_it_began():
    checks = [
        CheckResult(name="elections", verdict="fail", detail="term 3", t=7.9, step="final audit"),
        CheckResult(name="write-gap", verdict="fail", detail="4 s", t=3.3, step="freeze"),
    ]
    lines = explain(scenario(verdict="fail", checks=checks), Path()).splitlines()
    assert lines[3] == '  write-gap failed too at 3.30s during "freeze": 4 s'


def test_a_broken_testbed_leads_what_it_left_inconclusive():
    names = ["converged", "evidence", "kubernetes"]
    checks = [CheckResult(name=name, verdict="inconclusive", detail=name) for name in names]
    lines = explain(scenario(verdict="inconclusive", checks=checks), Path()).splitlines()
    assert lines[1] == "  kubernetes is inconclusive:"
    assert lines[3] == "  also inconclusive: converged, evidence"


def test_a_pass_needs_no_explanation_but_a_scenario_cut_short_does():
    assert explain(scenario(), Path()) == ""
    assert "cut short" in explain(scenario(verdict="inconclusive"), Path())


def test_a_known_failure_is_expected_and_hides_no_other():
    known = CheckResult(name="gaps", verdict="fail", detail="2 s", known="no transfer")
    other = CheckResult(name="durability", verdict="fail", detail="3 lost")
    assert table(scenario(checks=[known])).endswith("1 failed as expected")
    assert "as expected (no transfer)" in explain(scenario(checks=[known]), Path())
    assert table(scenario(verdict="fail", checks=[known, other])).endswith("1 failed")


def test_a_known_failure_that_passes_is_flagged():
    result = scenario(checks=[CheckResult(name="gaps", verdict="pass", detail="", known="why")])
    assert "warning: grow: gaps passed, but the target lists it" in table(result)
    assert "listed as a known failure: why" in explain(result, Path())
