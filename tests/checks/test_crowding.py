from dataclasses import replace

import pytest

from stress.record import events as ev
from tests.checks.story import Story, alarms, only, results


def gap_on_a_host(cores, node, others, budget=2):
    """A gap of 1.5 s, while the node and other processes use this many cores."""
    events = Story().freeze(1.5).wait(2).finish()
    only(events, ev.Begin)[0].cpus = budget
    for sample in only(events, ev.Usage):
        sample.cpu_s |= {"node": node * sample.t, "observer": 0.0}
    host = ev.Host(busy_s=0, steal_s=0, memory_available=1, harness_cpu_s=0, harness_memory=1)
    return events + [replace(host, t=t, busy_s=(node + others) * t, cores=cores) for t in range(22)]


def test_gap_on_a_host_that_others_filled_is_inconclusive():
    events = gap_on_a_host(cores=2, node=0.5, others=1.5)
    assert alarms(events) == {"write-gap": "inconclusive"}
    assert "other processes took 1.5 of its 2 cores" in results(events)["write-gap"].detail


@pytest.mark.parametrize(
    "host",
    [
        pytest.param({"cores": 2, "node": 1.7, "others": 0.3}, id="the node itself is busy"),
        pytest.param({"cores": 2, "node": 0.2, "others": 1.2}, id="CPU is left over"),
        pytest.param({"cores": 8, "node": 2, "others": 6}, id="others use their own cores"),
        pytest.param({"cores": 2, "node": 1, "others": 1, "budget": 1}, id="its core is spared"),
        pytest.param({"cores": None, "node": 0.5, "others": 1.5}, id="no count of cores"),
    ],
)
def test_busy_host_excuses_nothing_if_the_cluster_could_have_its_budget(host):
    assert alarms(gap_on_a_host(**host)) == {"write-gap": "fail"}


@pytest.mark.parametrize(
    ("others", "verdict"), [(0.3, "fail"), (0.6, "inconclusive"), (0.9, "inconclusive")]
)
def test_there_is_no_cliff_at_half(others, verdict):
    assert alarms(gap_on_a_host(2, node=2 - others, others=others)) == {"write-gap": verdict}


@pytest.mark.parametrize(
    ("starved", "throttled", "verdict"),
    [(0.02, 0, "fail"), (0.4, 0, "inconclusive"), (0.4, 0.4, "fail")],
)
def test_the_kernels_own_count_outweighs_the_hosts_load(starved, throttled, verdict):
    events = gap_on_a_host(cores=2, node=0.5, others=1.5)
    for sample in only(events, ev.Usage):
        sample.starved_s = {"node": starved * sample.t}
        sample.throttled_s = {"node": throttled * sample.t}
    assert alarms(events) == {"write-gap": verdict}
