"""The CPU budget, the metrics, and what the reports draw."""

import pytest

from stress.checks import Record, fault_spans, measure, member_lanes
from stress.record import events as ev
from tests.checks.story import Story, alarms, only, without

OVER = {"cpu-budget": "inconclusive"}


def test_with_no_budget_and_no_sampler_a_scenario_passes_with_null_figures():
    events = Story().finish()
    for event in events:
        if isinstance(event, ev.Begin):
            event.cpus = 0
        elif isinstance(event, ev.Usage):
            event.cpu_s, event.memory = {"observer": 0.1}, {}
    assert alarms(events) == {}
    figures = measure(Record(events))
    assert (figures["etcd_cpu_s"], figures["peak_busy_cores"]) == (None, None)


@pytest.mark.parametrize(
    ("jump_s", "quota", "stall_s", "expected"),
    [
        (0.08, None, 0, {}),
        (0.25, None, 0, OVER),
        (0.25, 2, 0, {}),
        (0.4, 2, 0, OVER),
        (0.4, None, 0.2, {}),
    ],
)
def test_busy_cores_may_exceed_the_budget_only_by_sampling_error(jump_s, quota, stall_s, expected):
    events = Story().finish()
    for usage in only(events, ev.Usage):
        usage.cpu_s["node"] = 2 * usage.t + (jump_s if usage.t >= 10 else 0)
    only(events, ev.Cgroup)[0].quota_cores = quota
    events.append(ev.Stall(t=10 - stall_s, end=10, source="observer"))
    assert alarms(events) == expected


def test_an_empty_record_measures_nothing():
    assert set(measure(Record([])).values()) == {None}


def test_the_metrics_of_a_scenario_with_a_crash():
    story = Story().freeze(0.6).desire(size=4)
    crash = story.fault("operator_crash")
    story.wait(4).heal(crash).wait(1.5).join(3).elect(1).emit(ev.Measure(name="own", value=3))
    events = story.finish()
    last, ops = only(events, ev.Usage)[-1], only(events, ev.Op)
    expected = {
        "time_to_healthy_s": 2,
        "longest_write_gap_ms": 600,
        "acked_writes": len(ops) - 14,
        "unfinished_writes": 14,
        "lost_writes": 0,
        "write_p50_ms": 5,
        "write_p99_ms": None,
        "elections": 1,
        "unplanned_elections": 0,
        "crashes_delivered": 1,
        "crash_recovery_s": 1.5,
        "peak_busy_cores": 1,
        "etcd_cpu_s": last.t / 2,
        "operator_cpu_s": last.t / 10,
        "observer_cpu_cores": 0.05,
        "node_peak_memory_bytes": last.memory["node"],
        "etcd_throttled_s": 0,
        "etcd_pressure_s": None,
        "own": 3,
    }
    metrics = measure(Record(events))
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)


def test_a_pod_that_has_gone_still_counts():
    events = [
        *without(Story().finish(), ev.Usage),
        ev.Cgroup(group="old", role="etcd"),
        ev.Usage(t=1, cpu_s={"etcd": 1, "old": 2}, memory={"etcd": 10, "old": 30}),
        ev.Usage(t=2, cpu_s={"etcd": 3}, memory={"etcd": 20}, throttled_s={"etcd": 0.5}),
    ]
    metrics = measure(Record(events))
    names = ("etcd_cpu_s", "etcd_peak_memory_bytes", "etcd_throttled_s", "operator_cpu_s")
    assert [metrics[name] for name in names] == [5, 40, 0.5, None]


def test_lanes_and_fault_spans():
    story = Story().desire(size=4).join(3)
    fault = story.fault("pause", 3)
    story.down(3).wait(2).heal(fault).up(3).wait(5).elect(3)
    record = Record(story.finish())
    assert [(span.start, span.state) for span in member_lanes(record, "c")["c-3"]] == [
        (17, "learner"),
        (19, "voter"),
        (23, "down"),
        (25, "voter"),
        (30, "leader"),
    ]
    [span] = fault_spans(record)
    assert (span.kind, span.pods, span.start, span.end) == ("pause", ("c-3",), 23, 25)
