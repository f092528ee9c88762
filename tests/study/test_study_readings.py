from math import inf

import pytest

from stress.checks import Record
from stress.model.time import Span
from stress.record import events as ev
from stress.study import window
from stress.study.figures import MOST_GROWTH_S
from stress.study.plan import Trial
from stress.study.readings import read
from stress.study.weights import as_shares, weight_of
from tests.study.made_up import (
    burst_events,
    capacity_events,
    limit_events,
    new_story,
    profile_events,
    request_events,
    step,
)


def figures(events, part="request", **fields):
    reading = read(Trial(part=part, cpus=1, arm="a", **fields), Record(events))
    return {key: value for _, key, value in reading.values}, " ".join(reading.omissions)


def test_a_starved_window_is_a_result_and_leaves_the_idle_one_alone():
    found, omitted = figures(request_events(0))
    assert not omitted
    assert (found["hog_writes"], found["hog_p50"], found["hog_gap"]) == (0, inf, 4000)
    assert (found["idle_writes"], found["idle_p99"]) == pytest.approx((25, 5))
    assert found["hog_cpu"] == pytest.approx(500)
    assert "hog_pressure" not in found


def test_a_write_that_is_acknowledged_only_after_the_window_is_unfinished():
    events = request_events(50)
    start, end = (e.t for e in events if isinstance(e, ev.Step) and e.name == window.HOG)
    next(e for e in events if isinstance(e, ev.Op) and e.t > start).end = end + 0.1
    found, _ = figures(events, request_m=50)
    assert (found["hog_p50"], found["hog_p99"]) == pytest.approx((5, inf))


@pytest.mark.parametrize(
    ("doctored", "why"),
    [
        (lambda: request_events(50, qos="BestEffort"), "did not take effect"),
        (lambda: request_events(50, confirmed=False), "not seen to be in force"),
        (lambda: [*request_events(50), ev.Stall(t=20, end=23, source="observer")], "stood still"),
        (lambda: [e for e in request_events(50) if getattr(e, "key", "") != "once/3"], "missing"),
        (lambda: [e for e in request_events(50) if e.t < 21], "not completed"),
    ],
)
def test_a_window_whose_premise_failed_gives_no_figures(doctored, why):
    found, omitted = figures(doctored(), request_m=50)
    assert why in omitted
    assert not any(key.startswith("hog_") for key in found)


def test_fail_over_runs_from_the_kill_to_the_next_commit():
    found, _ = figures(profile_events(["slow"]), "profile", profiles=("slow",))
    assert found["failover"] == pytest.approx(3000, abs=50)
    assert found["disk_elections"] == found["idle_elections"] == 0


def test_a_grown_cluster_is_sound_only_at_full_size_and_with_no_long_gap():
    grown, _ = figures(burst_events(), "burst")
    assert (grown["sound"], grown["healthy_max"]) == pytest.approx((1, 32.1))
    assert grown["cluster_cpu"] == pytest.approx(37.1 / 2)
    stuck, _ = figures(burst_events(size=3), "burst")
    assert (stuck["sound"], stuck["healthy_max"]) == (0, inf)
    assert figures(burst_events(frozen_s=3), "burst")[0]["sound"] == 0


def test_a_cluster_that_arrives_after_it_was_given_up_is_not_sound():
    story = new_story(1)
    with step(story, window.GROWTH):
        story.wait(MOST_GROWTH_S)
    story.scale(7)
    late, _ = figures(story.finish(), "burst")
    assert MOST_GROWTH_S < late["healthy_max"] < inf
    assert late["sound"] == 0


def test_a_gap_that_a_stall_explains_leaves_soundness_unknown():
    events = burst_events(frozen_s=3)
    start = next(e.t for e in events if isinstance(e, ev.Step) and e.name == window.GROWTH)
    found, omitted = figures([*events, ev.Stall(t=start, end=start + 3, source="host")], "burst")
    assert "soundness is unknown" in omitted
    assert "sound" not in found
    assert "healthy_max" in found


def test_clusters_that_grow_together_are_each_judged_and_charged():
    late = new_story(1, "late")
    late.events[-1].group = "etcd-late"
    late.freeze(3).scale(6).wait(2).scale(7)
    others = [e for e in late.finish() if getattr(e, "cluster", "")]
    story = new_story(1)
    with step(story, window.GROWTH):
        story.scale(7).wait(5)
    events = story.finish()
    for usage in (event for event in events if isinstance(event, ev.Usage)):
        usage.cpu_s["etcd-late"] = 3 * usage.cpu_s["etcd"]
    found, _ = figures([*events, *others], "burst", clusters=2)
    assert (found["healthy_min"], found["healthy_max"]) == pytest.approx((32.1, 35.2))
    assert (found["sound"], found["gap"]) == pytest.approx((1, 3000), rel=0.02)
    assert found["cluster_cpu"] == pytest.approx(42.1)


def test_leader_deposed_before_the_slow_disks_window_opens_is_counted():
    story = new_story(cluster="default")
    disk = story.fault("slow_disk", 0)
    story.freeze(1.2).wait(1.2).elect(1).wait(1)
    with step(story, window.SLOW_DISK):
        story.wait(3)
    found, _ = figures(story.heal(disk).finish(), "profile", profiles=("default",))
    assert found["disk_elections"] == 1


@pytest.mark.parametrize(
    ("latencies_s", "capacity"),
    [((0.4,), 0), ((0.01, 0.02, 0.4), 100), ((0.01, 0.2, 0.02, 0.4), 200), ((0.01,) * 7, 3200)],
)
def test_capacity_is_the_highest_step_within_the_bound(latencies_s, capacity):
    found, omitted = figures(capacity_events(latencies_s), "capacity", bound_ms=100)
    assert (found["capacity"], omitted) == (capacity, "")
    assert found["p99_at_50"] == pytest.approx(latencies_s[0] * 1000)


@pytest.mark.parametrize(
    ("given", "why"),
    [({"share_sent": 0.8}, "could not send"), ({"latencies_s": [0.01]}, "complet")],
)
def test_a_ladder_that_the_harness_cut_short_gives_no_capacity(given, why):
    found, omitted = figures(capacity_events(**given), "capacity", bound_ms=100)
    assert "capacity" not in found
    assert why in omitted


def test_a_ladder_that_ends_on_a_step_that_held_gives_its_curve_but_no_capacity():
    found, _ = figures(capacity_events((0.01, 0.2, 0.02)), "capacity", bound_ms=100)
    assert set(found) == {"p99_at_50", "p99_at_100", "p99_at_200"}


@pytest.mark.parametrize(("found_m", "asked_m"), [(0, 100), (100, 0), (100, 250)])
def test_a_limit_that_is_not_the_one_asked_for_gives_no_figures(found_m, asked_m):
    assert figures(limit_events(found_m), "limit", limit_m=asked_m)[0] == {}
    assert "limit_p99" in figures(limit_events(asked_m), "limit", limit_m=asked_m)[0]


@pytest.mark.parametrize("kept", [0, 1])
def test_weights_that_the_kubelet_set_back_give_no_figures(kept):
    events = request_events(50)
    end = max(e.t for e in events if isinstance(e, ev.Step) and e.name == window.HOG)
    marked = [*events, ev.Measure(t=end + 0.01, name="weights_kept", value=kept)]
    assert ("hog_p99" in figures(marked, request_m=50, v2_weights=True)[0]) == kept


def test_a_step_that_was_taken_again_is_read_from_its_last_time():
    marks = [(1, "begin"), (5, "end"), (10, "begin"), (14, "end")]
    steps = [ev.Step(t=t, id=t // 10, name=window.HOG, phase=phase) for t, phase in marks]
    assert window.Window.of_step(Record(steps), window.HOG).span == Span(10, 14)
    with pytest.raises(window.Unmeasured):
        window.Window.of_step(Record(steps[:3]), window.HOG)


def test_weights_are_the_kubelets():
    assert list(map(weight_of, (2, 10, 51, 256, 1024, 262_144))) == [1, 1, 2, 10, 39, 10_000]
    assert (as_shares(1), as_shares(100)) == (10, 1024)
