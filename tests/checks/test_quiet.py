import random
from dataclasses import replace

import pytest

from stress.record import events as ev
from tests.checks.story import Story, alarms, results

NOISY = {"quiet": "fail"}
STATUS = {"verb": "patch", "kind": "etcdclusters/status", "name": "c"}
EVENT = {"verb": "create", "kind": "events", "cluster": ""}


def settled(**limits):
    return Story(idle_s=0).proxied().limited(**limits)


def calling(story, seconds, every=1, **call):
    for _ in range(round(seconds / every)):
        story.call(**{**STATUS, **call}).wait(every)
    return story


def beside(story, other):
    return [*story.finish(), *(e for e in other.finish() if getattr(e, "cluster", "") == "d")]


def test_a_stream_is_named_for_its_commonest_call_and_its_rate():
    story = calling(settled().call("get", "secrets", "s", 404), 20, every=0.5)
    result = results(story)["quiet"]
    assert (result.verdict, result.kind) == ("fail", "reporting")
    assert "2.1 a second; 40 of them were patch etcdclusters/status c (200)" in result.detail


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ({"verb": "get", "status": 404}, NOISY),
        ({"status": 0}, NOISY),
        ({"status": 409, "cluster": ""}, NOISY),
        (EVENT, NOISY),
        ({"kind": "leases", "outside": True, "cluster": "", "status": 403}, NOISY),
        ({"kind": "leases", "outside": True, "cluster": ""}, {}),
        ({"status": 500, "fault": 9}, {}),
        ({"cluster": "other"}, {}),
    ],
)
def test_which_calls_count(call, expected):
    assert alarms(calling(settled(), 20, **call)) == expected


@pytest.mark.parametrize(
    ("seconds", "every", "gap_s", "expected"),
    [(60, 15, 5, {}), (60, 15, 15, NOISY), (20, 5, 5, NOISY), (14, 1, 5, {}), (25, 1, 10, {})],
)
def test_a_stream_is_dense_and_long_by_the_limit(seconds, every, gap_s, expected):
    assert alarms(calling(settled(quiet_gap_s=gap_s), seconds, every).wait(20)) == expected


def test_it_applies_only_with_the_proxy_and_a_long_rest():
    assert results(settled().wait(15))["quiet"].verdict == "pass"
    assert "quiet" not in results(calling(settled(), 8))
    assert "quiet" not in results(calling(Story(), 20))


@pytest.mark.parametrize(
    "disturb",
    [
        lambda story: story.desire(),
        lambda story: story.emit(ev.ResourceEdit(cluster="c", generation=2)),
        lambda story: story.heal(story.api_fault("conflict")),
        lambda story: story.fault("hog") and story.settle(),
        lambda story: story.transfer(0),
        lambda story: story.down(2),
        lambda story: story.change_pod(2, ready=False),
        lambda story: story.heal(story.api_fault("older_view")),
    ],
)
def test_a_rest_ends_with_any_reason_to_write(disturb):
    story = settled().wait(1)
    disturb(story)
    assert "quiet" not in alarms(calling(story, 20))


def test_an_election_breaks_a_stream_and_a_refused_fault_does_not():
    assert "quiet" not in alarms(calling(calling(settled(), 12).elect(1), 12))
    story = calling(settled(), 12)
    story.api_fault("conflict", "refused")
    assert "quiet" in alarms(calling(story, 12))


def test_members_that_disagree_on_the_leader_are_not_at_rest():
    story = settled().wait(1)
    last = next(e for e in reversed(story.events) if isinstance(e, ev.MemberStatus))
    assert "quiet" not in alarms(calling(story.emit(replace(last, leader=last.id, term=1)), 20))


def test_a_rest_begins_again_when_the_cluster_settles():
    assert alarms(calling(settled().scale(4), 20)) == NOISY


def test_calls_after_the_audit_do_not_count():
    story = settled().wait(15)
    story.finish()
    assert "quiet" not in alarms(calling(story, 20).events)


@pytest.mark.parametrize(
    "sign",
    [
        lambda story: story.emit(ev.ResourceEdit(cluster="unwatched", generation=1)),
        lambda story: story.call("create", "pods", "u-0", cluster="unwatched"),
    ],
)
def test_calls_of_no_cluster_may_be_for_an_unwatched_one(sign):
    assert alarms(calling(sign(settled()), 20, **EVENT)) == {}
    assert alarms(calling(sign(settled()), 20)) == NOISY
    assert alarms(sign(calling(settled(), 20, **EVENT))) == NOISY


@pytest.mark.parametrize(("other_lasts", "noisy"), [(20, True), (0, False)])
def test_calls_of_no_cluster_may_be_for_one_that_has_finished(other_lasts, noisy):
    events = beside(calling(settled(), 20, **EVENT), Story(cluster="d", idle_s=other_lasts))
    assert ("quiet" in alarms(events)) == noisy


def test_a_failed_call_counts_against_the_last_owner_of_its_object():
    story = settled().call("create", "services", "s", cluster="d")
    calling(story, 20, kind="services", name="s", status=409, cluster="")
    detail = results(beside(story, Story(cluster="d", idle_s=20)))["quiet"].detail
    assert detail.startswith("d: ")
    assert "more)" not in detail


@pytest.mark.parametrize("seed", range(25))
def test_it_fails_exactly_when_some_calls_in_a_row_make_a_stream(seed):
    rng, story, times = random.Random(seed), settled(), []
    for _ in range(12):
        times.append(story.wait(rng.choice([0.25, 2, 4, 5, 5.25, 9])).now)
        story.call(**STATUS, status=rng.choice([200, 409]))
    is_stream = any(
        times[last] - times[first] >= 15
        and all(times[n + 1] - times[n] <= 5 for n in range(first, last))
        for last in range(len(times))
        for first in range(last)
    )
    assert alarms(story) == (NOISY if is_stream else {})


def test_the_operator_may_see_a_sick_member_before_the_observer_does():
    assert alarms(calling(settled().wait(10), 16).down(2).wait(1).up(2)) == {}
