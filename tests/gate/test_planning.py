import argparse
import random
import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest

from stress import shipped
from stress.config.costs import Cost, measured_in, shipped_costs
from stress.config.settings import Settings
from stress.errors import StressError
from stress.pytest_run import planning
from stress.pytest_run.gate import Gate
from stress.pytest_run.slowdown import Slowdown
from stress.pytest_run.time_left import TimeLeft
from stress.record.run_folder import RunFolder
from stress.record.summary import ScenarioResult, Summary


def ran(name, started, duration_s, **metrics):
    return ScenarioResult(
        id=f"some/where/test_a.py::{name}",
        tier=2,
        verdict="pass",
        started=started,
        duration_s=duration_s,
        metrics=metrics,
    )


def settings(**typed):
    return Settings.from_args(argparse.Namespace(**typed))


def test_scenarios_that_overlapped_divide_the_node_by_their_members_cpu():
    run = [
        ran("large", 100, 10, node_cpu_s=12, etcd_cpu_s=3),
        ran("small", 100, 10, node_cpu_s=12, etcd_cpu_s=1),
        ran("alone", 200, 20, node_cpu_s=10),
        ran("unsampled", 300, 5),
        ran("cut_short", 400, None),
    ]
    assert measured_in([Summary(scenarios=run)]) == {
        "test_a.py::large": (10, 0.9, 3),
        "test_a.py::small": (10, 0.3, 1),
        "test_a.py::alone": (20, 0.5, None),
        "test_a.py::unsampled": (5, None, None),
    }


@pytest.mark.parametrize(("cpus", "known", "unknown"), [(1, 0.8, 1), (2, 0.4, 1), (8, 0.1, 0.25)])
def test_one_that_was_never_measured_takes_a_whole_slot(cpus, known, unknown):
    costs = {"test_a.py::known": Cost(10, 0.64), "test_a.py::unsampled": Cost(10, None)}
    names = ("known", "unsampled", "new")
    shares = [planning.share_of_the_cpu(costs, f"tiers/test_a.py::{n}", cpus, 1) for n in names]
    assert shares == pytest.approx([known, unknown, unknown])


@pytest.mark.parametrize(
    ("used", "factor"),
    [
        ([], 1),
        ([6, 6], 1),
        ([3, 3, 3], 1.5),
        ([2, 40, 2], 1),
        ([1, 1, 1], 1),
        ([2] * 20 + [4] * 5, 2),
        ([4] * 20 + [2] * 5, 1),
    ],
)
def test_a_scenario_takes_more_of_a_machine_on_which_the_latest_needed_more(tmp_path, used, factor):
    costs = {"test_a.py::known": Cost(10, 0.64, 2)}
    for seconds in used:
        Slowdown(tmp_path).note(costs, ran("known", 1, 10, etcd_cpu_s=seconds))
    share = planning.share_of_the_cpu(costs, "test_a.py::known", 2, Slowdown(tmp_path).factor())
    assert share == pytest.approx(0.4 * factor)


def test_a_scenario_that_failed_or_has_no_cost_says_nothing_of_the_machine(tmp_path):
    costs = {"test_a.py::known": Cost(10, 0.64, 2), "test_a.py::unsampled": Cost(10, None)}
    slow = [ran(name, 1, 10, etcd_cpu_s=9) for name in ("known", "unsampled", "new")]
    for result in [replace(slow[0], verdict="fail"), *slow[1:], ran("known", 1, 10)] * 3:
        Slowdown(tmp_path).note(costs, result)
    assert Slowdown(tmp_path).factor() == 1


def test_the_gate_lets_in_what_fits_and_one_that_is_too_large_by_itself(tmp_path):
    gate, entered = Gate(tmp_path, 9), threading.Event()

    def too_large():
        with gate.turn("slot", 1.7):
            entered.set()

    waiter = threading.Thread(target=too_large, daemon=True)
    with gate.turn("slot", 1 / 3), gate.turn("slot", 1 / 3), gate.turn("slot", 1 / 3):
        waiter.start()
        assert not entered.wait(0.2)
        with gate.turn("shared", 1):
            assert not entered.is_set()
    assert entered.wait(30)


@pytest.mark.parametrize("seed", range(30))
def test_shards_differ_by_no_more_than_one_scenario_whatever_the_order(seed):
    rng = random.Random(seed)
    times = {f"test_{n}": rng.choice([1, 1, 5, 20, 120]) for n in range(rng.randint(1, 60))}
    count = rng.randint(1, 8)
    shards = planning.deal(times, count)
    assert shards == planning.deal(dict(rng.sample(list(times.items()), len(times))), count)
    assert set(shards.values()) == set(range(1, min(count, len(times)) + 1))
    totals = [sum(times[n] for n in times if shards[n] == each) for each in set(shards.values())]
    assert max(totals) - min(totals) <= max(times.values())


def test_the_time_left_follows_this_machines_speed_and_not_what_was_skipped():
    now, said = [0.0], []
    pace = TimeLeft({"skipped": 900, "a": 30, "b": 30, "c": 300}, said.append, lambda: now[0])
    pace.pytest_runtest_logreport(SimpleNamespace(nodeid="skipped", skipped=True))
    for now[0], name in ((0, "skipped"), (50, "a"), (120, "b"), (900, "c")):
        pace.pytest_runtest_logfinish(name)
    assert said == ["etcd-stress: 3 of 4 scenarios done, about 6 min left"]


def test_the_first_scenario_to_end_does_not_decide_the_time_left():
    now, said = [0.0], []
    pace = TimeLeft({"brief": 2, "the rest": 1200}, said.append, lambda: now[0])
    now[0] = 60
    pace.pytest_runtest_logfinish("brief")
    assert said == ["etcd-stress: 1 of 2 scenarios done, about 24 min left"]


@pytest.mark.parametrize(
    ("typed", "by_cost"),
    [
        ({}, True),
        ({"stress_tier2_slots": "1"}, False),
        ({"stress_workload": "kubernetes"}, False),
        ({"stress_tls": True}, False),
        ({"stress_target": "examples/chart-target.yaml"}, False),
    ],
)
def test_the_shipped_costs_admit_only_what_they_were_measured_on(typed, by_cost, monkeypatch):
    monkeypatch.chdir(shipped.path("tiers").parent)
    assert settings(**typed).admits_by_cost == by_cost


def test_a_users_own_run_gives_the_costs(tmp_path):
    run = RunFolder.create(tmp_path, Summary())
    with pytest.raises(StressError, match="--stress-costs: no scenario ended"):
        settings(stress_costs=str(run.path))
    with pytest.raises(StressError, match="is not a run"):
        settings(stress_costs=str(tmp_path))
    run.put(ran("mine", 1, 8, node_cpu_s=4))
    found = settings(stress_costs=str(tmp_path / "latest"), stress_tls=True)
    assert (found.admits_by_cost, found.costs) == (True, {"test_a.py::mine": (8, 0.5, None)})


def test_every_shipped_cost_is_of_a_scenario_that_exists():
    assert shipped_costs()
    for key in shipped_costs():
        file, _, name = key.partition("::")
        assert f"def {name.partition('[')[0]}(" in (shipped.path("tiers") / file).read_text()
