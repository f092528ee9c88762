"""`--stress-clusters`, with stand-ins for the clusters."""

import threading
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import combinations
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stress.cluster.kind import cpu_budget, lifecycle, several
from stress.errors import StressError
from tests.harness.test_outcomes import PASSING, latest, run_pytest

# Each waits for the other, so they end only if they run at the same time.
TWO_THAT_RUN_ALONE = """
from pathlib import Path
import pytest
from stress.waiting import poll

@pytest.mark.tier3
@pytest.mark.parametrize("name, other", ["ab", "ba"])
def test_meets(etcd, name, other):
    Path(name).write_text(str(etcd.context.testbed.number))
    etcd.expect("met", poll(Path(other).exists, 60), "the other began")
"""


def test_scenarios_that_run_alone_do_so_on_a_cluster_each_and_share_a_report(tmp_path):
    status, output = run_pytest(tmp_path, TWO_THAT_RUN_ALONE, "-n2", "--stress-clusters=2")
    summary = latest(tmp_path).summary()
    assert status == 0, output
    assert {(tmp_path / name).read_text() for name in "ab"} == {"0", "1"}
    assert summary.environment["kind_clusters"] == 2
    found = sorted((each.kind_cluster, each.overlapped) for each in summary.scenarios)
    assert found == [(0, []), (1, [])]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--stress-clusters=2", "add -n 8"),
        ("--stress-clusters=3 -n2", "add -n 12"),
        ("--stress-clusters=5 -n5", "5 clusters need 5 cores"),
        ("--stress-clusters=2 --stress-cpus=2500m -n2", "2 clusters need 6 cores"),
        ("--stress-clusters=0", "1 or more"),
    ],
)
def test_too_few_workers_or_cores_are_refused_before_anything_starts(tmp_path, flags, said):
    status, output = run_pytest(tmp_path, PASSING, *flags.split())
    assert (status, said in output) == (4, True), output
    assert not (tmp_path / "reports").exists()


@given(st.sets(st.integers(0, 63), min_size=1), st.integers(1, 8))
def test_no_two_clusters_share_a_core(cores, count):
    parts = [cpu_budget.part_of(cores, number, count) for number in range(count)]
    assert all(part <= cores and len(part) == len(cores) // count for part in parts)
    assert not any(one & other for one, other in combinations(parts, 2))


@pytest.mark.parametrize(("mode", "cpus", "cores"), [("cpuset", 1, "3"), ("quota", 1.5, "2,3")])
def test_a_cluster_is_held_to_its_own_cores_in_either_mode(mode, cpus, cores):
    state = {"cpuset_cpus": "0-3", "cpu_quota": -1}
    node = SimpleNamespace(
        shell=lambda *_: "1 {cpuset_cpus} {cpu_quota} 100000".format(**state),
        container=SimpleNamespace(id="node", update=state.update),
    )
    client = SimpleNamespace(containers=SimpleNamespace(list=lambda **_: []))
    cpu_budget.limit(client, [node], {0, 1, 2, 3}, cpus, mode, (1, 2))
    assert state["cpuset_cpus"] == cores


def test_clusters_start_side_by_side_and_one_that_fails_takes_the_others_down(monkeypatch):
    @dataclass
    class Asked:
        clusters: int = 3
        cluster_number: int = 0

    all_began, removed = threading.Barrier(3, timeout=60), []

    @contextmanager
    def running(settings):
        all_began.wait()
        if settings.cluster_number == 1:
            raise StressError("no room")
        try:
            yield settings.cluster_number
        finally:
            removed.append(settings.cluster_number)

    monkeypatch.setattr(lifecycle, "running", running)
    with pytest.raises(StressError, match="no room"), several.running(Asked()):
        pass
    assert sorted(removed) == [0, 2]
