import random

import pytest

from stress.record.summary import CheckResult, ScenarioResult, Summary
from stress.report.comparison import ALL_SCENARIOS, compare_runs

SCENARIOS = 40
TRIALS = 100


def simulated_run(rng, slowed=lambda scenario: 1.0):
    """Noise as a small runner makes it: slow runs, retries that add seconds, rare long gaps."""
    machine = rng.lognormvariate(0, 0.05)
    scenarios = []
    for n in range(SCENARIOS):
        noise = machine * rng.lognormvariate(0, 0.03 + 0.04 * (n % 4))
        retry = 4 * (n % 5 == 0 and rng.random() < 0.4)
        healthy = (6 + n) * noise * slowed(n) + retry
        metrics = {
            "time_to_healthy_s": healthy,
            "longest_write_gap_ms": 60 * rng.paretovariate(2) + 900 * (rng.random() < 0.05),
            "acked_writes": round(14 * (healthy + 5)),
            "lost_writes": 0,
            "etcd_cpu_s": 0.2 * healthy * rng.lognormvariate(0, 0.1),
            "peak_busy_cores": min(2, 1.6 * rng.lognormvariate(0, 0.2)),
        }
        verdict = "inconclusive" if rng.random() < 0.002 else "pass"
        scenarios.append(
            ScenarioResult(
                id=f"s{n}", tier=1, verdict=verdict, metrics=metrics, duration_s=healthy + 5
            )
        )
    return Summary(scenarios=scenarios)


def trials(count, sizes=None, **b):
    rng = random.Random(1)
    for _ in range(count):
        n_a, n_b = sizes or (rng.randint(3, 5), rng.randint(3, 5))
        yield compare_runs(
            [simulated_run(rng) for _ in range(n_a)], [simulated_run(rng, **b) for _ in range(n_b)]
        )


def worse(comparison):
    return {(s.scenario, s.metric) for s in comparison.shifts if s.direction == "worse"}


def test_two_sets_of_runs_of_one_operator_are_not_flagged():
    assert sum(bool(found.regressions) for found in trials(TRIALS)) <= 1


def test_an_operator_slowed_by_half_is_flagged():
    found = list(trials(30, slowed=lambda n: 1.5))
    assert sum((ALL_SCENARIOS, "time_to_healthy_s") in worse(each) for each in found) >= 27


def test_one_scenario_slowed_threefold_is_flagged_and_named_alone():
    found = list(trials(30, slowed=lambda n: 3 if n == 9 else 1))
    assert sum({scenario for scenario, _ in worse(each)} == {"s9"} for each in found) >= 27


def test_one_run_against_a_baseline_of_five_shows_a_large_change():
    assert sum(bool(each.regressions) for each in trials(20, (5, 1), slowed=lambda n: 2)) >= 18


def test_a_faster_operator_is_no_regression():
    (found,) = trials(1, (5, 5), slowed=lambda n: 0.4)
    assert not found.regressions
    assert "better" in {shift.direction for shift in found.shifts}


def test_two_runs_a_side_are_too_few_whatever_they_show():
    (found,) = trials(1, (2, 2), slowed=lambda n: 10)
    assert (found.tested, found.shifts) == (0, [])
    assert found.untested > 0


def runs(verdicts, **fields):
    names = {"p": "pass", "f": "fail", "i": "inconclusive"}
    return [
        Summary(scenarios=[ScenarioResult(id="s", tier=1, verdict=names[letter], **fields)])
        for letter in verdicts
    ]


@pytest.mark.parametrize(
    ("a", "b", "directions"),
    [
        ("p", "f", ["worse"]),
        ("p", "i", ["worse"]),
        ("i", "f", ["worse"]),
        ("ppp", "ppf", ["worse"]),
        ("ppp", "pii", ["worse"]),
        ("ppppf", "fffff", ["worse"]),
        ("ppp", "ppi", ["changed"]),
        ("ppf", "pff", []),
        ("f", "p", ["better"]),
    ],
)
def test_verdicts(a, b, directions):
    assert [change.direction for change in compare_runs(runs(a), runs(b)).verdicts] == directions


def test_an_old_failure_does_not_hide_a_new_one():
    gaps, lost = (CheckResult(name=name, verdict="fail", detail="") for name in ("gaps", "lost"))
    found = compare_runs(runs("f", checks=[gaps]), runs("f", checks=[gaps, lost]))
    assert (found.regressions, found.verdicts[0].newly_failing) == (1, ["lost"])


def test_a_certain_but_trifling_change_is_no_regression():
    a, b = (runs("ppp", metrics={"longest_write_gap_ms": gap}) for gap in (50, 100))
    assert compare_runs(a, b).shifts == []


def test_a_metric_with_no_better_direction_is_shown_but_no_regression():
    a, b = (runs("ppp", metrics={"own": value}) for value in (-5, 100))
    assert [shift.direction for shift in compare_runs(a, b).shifts] == ["changed"]


def test_differing_environments_and_missing_scenarios_are_warned_of():
    (a,), b = runs("p"), Summary(environment={"cpus": 1, "seed": 2, "arch": "arm64"})
    a.environment = {"cpus": 2, "seed": 1, "arch": "arm64"}
    assert compare_runs([a], [b]).warnings == [
        "the environments differ in cpus: A has 2, B has 1",
        "not compared, because only A ran them: s (pass)",
    ]


def test_a_shift_of_every_scenario_is_not_blamed_on_single_ones():
    found = list(trials(20, slowed=lambda n: 1.5))
    assert sum({scenario for scenario, _ in worse(each)} <= {ALL_SCENARIOS} for each in found) >= 16


def test_a_figure_that_lost_its_value_is_warned_of():
    a, b = (runs("ppp", duration_s=9, metrics={"write_p99_ms": ms}) for ms in (20, None))
    assert compare_runs(a, b).warnings == [
        "not compared, because B has no value: write_p99_ms of s"
    ]


def runs_with(metric, *values):
    return [
        Summary(
            scenarios=[
                ScenarioResult(id=name, tier=1, verdict="pass", metrics={metric: value})
                for name in ("a", "b")
            ]
        )
        for value in values
    ]


@pytest.mark.parametrize(
    ("metric", "before", "a_little_more", "much_more"),
    [
        ("api_writes", (30, 31, 32), (42, 43, 44), (90, 93, 96)),
        ("api_failed_calls", (0, 0, 0), (4, 4, 5), (40, 42, 45)),
        ("api_reads", (100, 102, 104), (130, 132, 134), (400, 410, 420)),
        ("operator_peak_memory_bytes", (30e6, 31e6, 32e6), (40e6,) * 3, (90e6, 91e6, 92e6)),
    ],
)
def test_the_operators_calls_and_memory_are_followed(metric, before, a_little_more, much_more):
    baseline = runs_with(metric, *before)
    assert not compare_runs(baseline, runs_with(metric, *a_little_more)).regressions
    assert ("a", metric) in worse(compare_runs(baseline, runs_with(metric, *much_more)))


def test_a_side_without_the_proxy_gets_one_warning_and_is_no_regression():
    counted, uncounted = runs_with("api_writes", 50, 51, 52), runs_with("api_writes", *[None] * 3)
    for side, found in (
        ("A", compare_runs(runs_with("acked_writes", 1, 1, 1), counted)),
        ("B", compare_runs(counted, uncounted)),
    ):
        (warning,) = found.warnings
        assert f"{side} ran without the API proxy" in warning
        assert not found.regressions
