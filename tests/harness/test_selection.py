import argparse
import random
import runpy
from types import SimpleNamespace

import pytest

from stress import shipped
from stress.config.settings import ETCD_RELEASES, Settings
from stress.pytest_run import selection
from stress.pytest_run.warnings import most_clusters_at_once, run_warnings
from stress.record.summary import ScenarioResult, Summary

pytestmark = pytest.mark.usefixtures("empty_folder")


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Item:
    def __init__(self, *marks, is_scenario=True):
        self.marks = [getattr(pytest.mark, m).mark if isinstance(m, str) else m.mark for m in marks]
        self.is_scenario = is_scenario
        self.nodeid = f"test_{id(self)}"

    def iter_markers(self, name):
        return (mark for mark in self.marks if mark.name == name)

    def get_closest_marker(self, name):
        return next(self.iter_markers(name), None)


def settings(**typed):
    return Settings.from_args(argparse.Namespace(**typed))


def arranged(monkeypatch, items, **typed):
    """What runs, in order, and what pytest is told is deselected."""
    monkeypatch.setattr(Settings, "from_pytest", lambda _: settings(**typed))
    kept, deselected = list(items), []
    hook = SimpleNamespace(pytest_deselected=lambda items: deselected.extend(items))
    selection.arrange(SimpleNamespace(hook=hook), kept, lambda item: item.is_scenario)
    return kept, deselected


@pytest.mark.parametrize(
    ("marks", "tier", "mode"),
    [
        ([], None, "shared"),
        (["tier1"], 1, "shared"),
        (["tier2"], 2, "slot"),
        (["tier3"], 3, "alone"),
        (["tier2", "beside"], 2, "shared"),
        (["tier3", "beside"], 3, "alone"),
        (["tier2", "beside", "alone"], 2, "alone"),
        (["tier1", "alone"], 1, "alone"),
        (["tier1", "tier2"], 2, "slot"),
    ],
)
def test_the_strictest_marker_decides_who_runs_beside_a_scenario(marks, tier, mode):
    assert (selection.tier_of(Item(*marks)), selection.mode_of(Item(*marks))) == (tier, mode)


def test_other_tests_come_first_then_scenarios_that_can_overlap(monkeypatch):
    items = [Item("tier3"), Item("tier1"), Item("tier2"), Item("tier1"), Item(is_scenario=False)]
    assert arranged(monkeypatch, items) == ([items[n] for n in (4, 1, 3, 2, 0)], [])


@pytest.mark.parametrize("count", [1, 3, 8])
def test_each_scenario_is_in_exactly_one_shard_whatever_the_order(monkeypatch, count):
    items = [Item(f"tier{number % 3 + 1}") for number in range(20)]
    seen = []
    for number in range(1, count + 1):
        shuffled = random.Random(number).sample(items, len(items))
        kept, deselected = arranged(monkeypatch, shuffled, stress_shard=f"{number}/{count}")
        assert set(deselected) == set(items) - set(kept)
        seen += kept
    assert sorted(seen, key=items.index) == items


def test_a_skip_names_the_feature_or_the_nodes_that_are_missing():
    item = Item(pytest.mark.needs("volumes"), pytest.mark.needs("spread", nodes=4))
    mine = settings().target.model_copy(update={"name": "mine", "features": {"volumes"}})
    lacking = SimpleNamespace(target=mine)
    assert selection.reason_to_skip(item, lacking, 4) == "the target mine does not claim spread"
    assert "needs 4 nodes" in selection.reason_to_skip(item, settings(), 3)
    assert selection.reason_to_skip(item, settings(), 4) is None


def test_a_skip_gives_the_reason_why_the_cluster_lacks_what_is_marked():
    item = Item(pytest.mark.needs("volumes"), pytest.mark.needs(cgroups=True))
    assert selection.lacked_ability(item, {"node_access": "no nodes"}) is None
    assert selection.lacked_ability(item, {"node_access": "", "cgroups": "why"}) == "why"


def test_a_skip_names_the_keys_that_the_target_does_not_give():
    item = Item(pytest.mark.needs(keys=("resource.paths.size", "events.even_size")))
    assert selection.reason_to_skip(item, settings(), 1) is None
    silent = SimpleNamespace(target=settings().target.model_copy(update={"events": {}}))
    reason = selection.reason_to_skip(item, silent, 1)
    assert reason == "the target reference does not give events.even_size"


def test_the_reference_target_skips_only_the_shipped_scenario_at_zero():
    """A misspelt key would otherwise skip its scenario for ever."""
    modules = (runpy.run_path(str(file)) for file in shipped.path("tiers").glob("test_*.py"))
    marks = [m for names in modules for t in names.values() for m in getattr(t, "pytestmark", ())]
    assert any("keys" in mark.kwargs for mark in marks)
    items = (Item(SimpleNamespace(mark=mark)) for mark in marks)
    reasons = {selection.reason_to_skip(item, settings(), nodes=4) for item in items}
    assert reasons == {None, "the target's strategy allows no cluster of 0"}


def test_the_etcd_versions_that_a_scenario_needs_are_full_releases():
    item = Item(pytest.mark.needs(etcd=("3.5.16", "3.6")), pytest.mark.needs("volumes"))
    assert selection.etcd_versions_of(item) == ["v3.5.16", ETCD_RELEASES["3.6"]]


def summary(*spans):
    return Summary(
        scenarios=[
            ScenarioResult(id="t", tier=1, verdict="pass", started=at, duration_s=s, clusters=n)
            for at, s, n in spans
        ]
    )


@pytest.mark.parametrize(
    ("spans", "most"),
    [
        pytest.param([], 0, id="none"),
        pytest.param([(0, 5, 1), (5, 5, 2)], 2, id="back to back"),
        pytest.param([(0, 5, 1), (4, 5, 2)], 3, id="overlapping"),
        pytest.param([(0, 9, 1), (1, 2, 1), (5, 2, 1)], 2, id="two in turn beside a long one"),
        pytest.param([(0, None, 4), (1, 2, 1)], 1, id="cut short"),
    ],
)
def test_the_most_clusters_at_once(spans, most):
    assert most_clusters_at_once(summary(*spans)) == most


def test_more_clusters_than_workers_is_warned_of():
    target = settings().target
    assert run_warnings(summary((0, 5, 3), (1, 5, 2)), target) == []
    assert run_warnings(summary((0, 5, 6)), target) == [], "no -n could have helped"
    (warning,) = run_warnings(summary((0, 5, 3), (1, 5, 3)), target)
    assert "6 clusters ran at once, but the operator has 5 workers" in warning
