"""What the operator publishes: the resource's status, and the disruption budget."""

from dataclasses import replace

import pytest

from stress.record import events as ev
from tests.checks.story import Story, alarms, results

STATUS = {"status": "fail"}
BUDGET = {"disruption-budget": "fail"}
LIES = [
    {"member_count": 5},
    {"member_ids": []},
    {"healthy_ids": ["1"]},
    {"learner_ids": ["1"]},
    {"leader": "3"},
    {"available": False},
]


@pytest.mark.parametrize("lie", LIES, ids=lambda lie: next(iter(lie)))
@pytest.mark.parametrize(("seconds", "expected"), [(14, {}), (16, STATUS)])
def test_the_status_may_be_wrong_only_for_the_lag(lie, seconds, expected):
    story = Story()
    assert alarms(story.emit(replace(story.claim, **lie)).wait(seconds).publish()) == expected


def test_the_status_must_agree_at_the_end():
    story = Story()
    assert alarms(story.emit(replace(story.claim, member_count=5))) == STATUS


def test_a_member_that_is_down_may_not_be_called_healthy():
    story = Story()
    story.truthful, fault = False, story.fault("hold_down", 2)
    assert alarms(story.down(2).wait(20).heal(fault).up(2)) == STATUS


def reads(story, index, seconds, *, takes, outcome="ok"):
    """One read a second from now on, of a key that was never written."""
    for t in range(seconds):
        start, pod = story.now + t, story.name(index)
        op = ev.Op(t=start, end=start + takes, cluster="c", pod=pod, kind="get", key="shared/0",
                   outcome=outcome, revision=1)  # fmt: skip
        story.events.append(op)


def status_verdict(story, seconds, **claimed):
    story.emit(replace(story.claim, **claimed)).wait(seconds).publish()
    return results(story)["status"].verdict


FIRST_TWO = Story().claim.healthy_ids[:2]


@pytest.mark.parametrize("claimed", [{"healthy_ids": FIRST_TWO}, {"available": False}])
@pytest.mark.parametrize(
    ("takes", "outcome", "expected"),
    [(3, "ok", "pass"), (0.1, "failed", "pass"), (5, "unknown", "pass"), (0.9, "ok", "fail")],
)
def test_a_member_that_serves_late_may_be_called_unhealthy(claimed, takes, outcome, expected):
    story = Story()
    reads(story, 2, 30, takes=takes, outcome=outcome)
    assert status_verdict(story, 30, **claimed) == expected


def test_a_member_that_serves_late_may_be_called_healthy():
    story = Story()
    reads(story, 2, 30, takes=3)
    assert status_verdict(story, 30) == "pass"


@pytest.mark.parametrize("lie", LIES[:-1], ids=lambda lie: next(iter(lie)))
def test_a_slow_member_excuses_no_other_lie(lie):
    story = Story()
    reads(story, 2, 30, takes=3)
    assert status_verdict(story, 30, **lie) == "fail"


@pytest.mark.parametrize(("seconds", "expected"), [(26, "pass"), (28, "fail")])
def test_the_lag_counts_from_a_slow_members_recovery(seconds, expected):
    story = Story()
    reads(story, 2, 10, takes=3)
    assert status_verdict(story, seconds, healthy_ids=FIRST_TWO) == expected


@pytest.mark.parametrize(
    ("kind", "expected"), [("operator_stall", {}), ("partition", {}), ("hog", STATUS)]
)
def test_views_may_differ_in_some_faults(kind, expected):
    story = Story()
    fault = story.fault(kind)
    story.emit(replace(story.claim, leader="3")).wait(30).heal(fault).wait(10).publish()
    assert alarms(story) == expected


@pytest.mark.parametrize("lie", LIES, ids=lambda lie: next(iter(lie)))
def test_a_partition_excuses_no_lie_about_the_member_list_or_the_other_members(lie):
    story = Story()
    fault = story.fault("partition", 2)
    story.publish().emit(replace(story.claim, **lie)).wait(30).heal(fault).wait(10).publish()
    either_side_may_say = lie.keys() <= {"leader", "available"}
    assert alarms(story) == ({} if either_side_may_say else STATUS)


def test_a_status_that_trailed_when_a_partition_began_may_not_catch_up_in_it():
    story = Story(5)
    story.truthful = False
    fault = story.scale(4).wait(8).fault("partition", 2, 3)
    story.wait(30).heal(fault).wait(10)
    story.truthful = True
    assert alarms(story.publish()) == {}


def test_a_member_that_is_cut_off_may_give_the_operator_an_old_list():
    story = Story(5)
    story.truthful, fault = False, story.fault("partition", 2)
    story.wait(5).scale(4).wait(30).heal(fault).wait(10)
    story.truthful = True
    assert alarms(story.publish()) == {}


@pytest.mark.parametrize(("trails", "expected"), [(True, {}), (False, STATUS)])
def test_a_status_that_trails_growth_is_not_one_that_is_stuck(trails, expected):
    story = Story(1).desire(size=7)
    story.truthful = False
    for index in range(1, 7):
        story.emit(ev.ResourceStatus(cluster="c", member_count=max(index - 1, 1) if trails else 1))
        story.join(index)
    story.truthful = True
    assert alarms(story.publish()) == expected


def test_a_status_that_says_nothing_proves_nothing():
    events = [
        ev.ResourceStatus(t=event.t, cluster="c") if isinstance(event, ev.ResourceStatus) else event
        for event in Story().finish()
    ]
    assert alarms(events) == {"status": "inconclusive"}


def budget(keeps, *indexes):
    return ev.Budget(cluster="c", keeps=keeps, pods=[f"c-{index}" for index in indexes])


@pytest.mark.parametrize("weak", [budget(1, 0, 1, 2), budget(None), budget(2, 0)])
@pytest.mark.parametrize(("seconds", "expected"), [(2, {}), (4, BUDGET)])
def test_a_weak_budget_has_a_short_grace(weak, seconds, expected):
    assert alarms(Story().emit(weak).wait(seconds).publish()) == expected


def test_a_budget_that_keeps_the_old_size_fails():
    story = Story()
    story.guarded = False
    assert alarms(story.emit(budget(2, 0, 1, 2, 3, 4)).scale(5)) == BUDGET


@pytest.mark.parametrize(
    ("keeps", "is_ready", "expected"), [(2, True, BUDGET), (2, False, {}), (3, True, {})]
)
def test_a_learner_that_a_budget_selects_may_not_stand_in_for_a_voter(keeps, is_ready, expected):
    story = Story().desire(size=4).add(3).wait(1).start(3, learner=True)
    story.change_pod(3, ready=is_ready).emit(budget(keeps, 0, 1, 2, 3)).wait(4).start(3)
    assert alarms(story) == expected


def test_a_voter_whose_pod_is_gone_does_not_weaken_the_budget():
    story = Story()
    fault = story.fault("evict", 2)
    story.delete_pod(2).emit(budget(2, 0, 1)).wait(10).new_pod(2).up(2).heal(fault)
    assert alarms(story) == {}


@pytest.mark.parametrize(("exits", "expected"), [(True, {}), (False, BUDGET)])
def test_a_selected_pod_that_is_no_voter_weakens_the_budget_while_it_runs(exits, expected):
    story = Story(4, claims=False).desire(size=3)
    story.guarded = False
    story.remove(3).emit(budget(2, 0, 1, 2, 3))
    if exits:
        story.emit(ev.MemberStatus(cluster="c", pod="c-3", asked=story.now, answered=False))
    assert alarms(story.wait(5).delete_pod(3)) == expected


def test_a_deleted_budget_has_time_to_return():
    story = Story()
    story.heal(story.fault("delete_object")).emit(budget(None)).wait(10).publish()
    assert alarms(story) == {}


@pytest.mark.parametrize(("seconds", "expected"), [(6, {}), (12, BUDGET)])
def test_the_budget_may_be_lifted_shortly_before_two_voters_become_one(seconds, expected):
    story = Story(2).desire(size=1).emit(budget(0, 0, 1)).wait(seconds).leave(1)
    assert alarms(story) == expected


def test_a_weak_budget_in_a_stall_is_inconclusive():
    story = Story().emit(budget(None)).stall(2).wait(4).publish()
    assert alarms(story) == {"disruption-budget": "inconclusive"}


@pytest.mark.parametrize(("shows_after", "verdict"), [(0.1, "pass"), (3, "fail")])
def test_operator_may_know_of_a_removal_that_a_pause_keeps_from_showing(shows_after, verdict):
    story = Story(2).desire(size=1).wait(0.1)
    story.truthful = story.guarded = False
    alone = {"member_count": 1, "member_ids": [story.members[0].id], "healthy_ids": []}
    story.emit(replace(story.claim, **alone, available=False))
    story.emit(ev.Budget(cluster="c", keeps=0, pods=["c-0"]))
    fault = story.fault("pause", 0)
    story.wait(0.1).delete_pod(1).wait(0.5).down(0).wait(20).heal(fault).up(0).wait(shows_after)
    story.truthful = story.guarded = True
    found = results(story.remove(1))
    assert (found["status"].verdict, found["disruption-budget"].verdict) == (verdict, verdict)


@pytest.mark.parametrize(
    ("claimed", "expected"),
    [
        ({"leader_ids": ["1"], "ready_count": 3}, "pass"),
        ({"leader_ids": ["4"]}, "fail"),
        ({"leader_ids": ["1", "4"]}, "fail"),
        ({"leader_ids": []}, "fail"),
        ({"ready_count": 2}, "fail"),
        ({"ready_count": 4}, "fail"),
    ],
)
def test_leader_flags_and_the_ready_count_are_judged(claimed, expected):
    assert status_verdict(Story(), 20, **claimed) == expected
