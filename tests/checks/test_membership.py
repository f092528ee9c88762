"""Convergence, learners, identity, volumes, restarts and quorum margin."""

from dataclasses import replace

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from stress.record import events as ev
from tests.checks.story import Story, alarms, only, results

SILENT = {"voters-answer": "fail"}


@pytest.mark.parametrize(
    "change",
    [{"version": "3.5.15"}, {"leader": ""}, {"leader": "3"}, {"answered": False}, {"id": "ff"}],
)
def test_the_harness_is_not_believed_that_the_cluster_settled(change):
    story = Story(features=[])
    story.emit(replace(only(story.events, ev.MemberStatus)[1], **change))
    assert alarms(story)["converged"] == "fail"


def test_the_wrong_size_or_a_lasting_learner_has_not_converged():
    assert alarms(Story().desire(size=5)) == {"converged": "fail"}
    assert alarms(Story().desire(size=4).add(3).start(3, learner=True)) == {"converged": "fail"}


def test_a_second_cluster_fails_even_if_it_goes_again():
    story = Story()
    story.emit(replace(only(story.events, ev.MemberStatus)[1], cluster_id="c2")).wait(1).publish()
    assert alarms(story) == {"identity": "fail"}


def test_a_pod_with_no_member_fails_unless_it_is_going():
    assert alarms(Story(claims=False).new_pod(3)) == {"members-match-pods": "fail"}
    assert alarms(Story(claims=False).new_pod(3).change_pod(3, terminating=True)) == {}


def test_a_member_with_no_pod_fails_at_any_settled_moment():
    story = Story(claims=False)
    fault = story.fault("delete_pod", 2)
    story.delete_pod(2).settle().wait(1).new_pod(2).up(2).heal(fault)
    assert alarms(story) == {"members-match-pods": "fail"}


def test_two_learners_at_once_fail():
    story = Story().desire(size=5).add(3).add(4).wait(1).start(3).start(4)
    assert alarms(story) == {"learners": "fail"}


@pytest.mark.parametrize(
    ("features", "stall", "expected"),
    [
        ([], 0, {}),
        (["learners"], 0, {"learners": "fail"}),
        (["learners"], 1, {"learners": "inconclusive"}),
    ],
)
def test_a_voter_added_directly_fails_a_target_that_claims_learners(features, stall, expected):
    story = Story(features=features).desire(size=4).stall(stall).wait(1)
    assert alarms(story.add(3, learner=False).wait(1).start(3)) == expected


def test_a_learner_may_be_promoted_before_it_has_a_name():
    story = Story().desire(size=4).add(3).wait(1)
    story.members[3] = replace(story.members[3], learner=False)
    assert alarms(story.publish().wait(0.2).start(3)) == {}


def test_a_claim_left_behind_fails_only_a_target_that_claims_to_clean_up():
    assert alarms(Story().scale(1, keep_claim=True)) == {"volumes": "fail"}
    assert alarms(Story(features=[]).scale(1, keep_claim=True)) == {}


def test_a_claim_may_linger_for_a_moment():
    story = Story().scale(2, keep_claim=True)
    del story.claims["data-2"]
    assert alarms(story) == {}


def test_a_new_member_on_an_old_claim_fails_any_target():
    assert alarms(Story(features=[]).scale(1, keep_claim=True).scale(3)) == {"volumes": "fail"}


def test_a_late_learner_removed_as_an_orphan_fails():
    story = Story().desire(size=4).add(3).wait(5).leave(3).join(3)
    assert alarms(story) == {"identity": "fail"}


@pytest.mark.parametrize(
    ("seconds", "started", "expected"),
    [(30, False, {}), (25, False, {"identity": "fail"}), (30, True, {"identity": "fail"})],
)
def test_a_learner_that_never_starts_may_be_tried_again_in_time(seconds, started, expected):
    story = Story().desire(size=4).add(3)
    if started:
        story.start(3, learner=True)
    assert alarms(story.wait(seconds).leave(3, keep_claim=True).join(3)) == expected


def test_a_second_add_or_remove_fails():
    assert alarms(Story().desire(size=4).join(3).join(4).leave(4)) == {"identity": "fail"}
    assert alarms(Story(5).desire(size=4).leave(4).leave(3).join(3)) == {"identity": "fail"}


def test_a_step_in_flight_may_finish_after_the_target_is_reversed():
    story = Story().desire(size=7).join(3).desire(size=3).wait(0.5).add(4).wait(1)
    assert alarms(story.leave(4).leave(3)) == {}


@pytest.mark.parametrize(("claims", "expected"), [(False, {}), (True, {"identity": "fail"})])
def test_a_deleted_pod_gets_a_new_id_only_if_it_had_no_claim(claims, expected):
    story = Story(claims=claims)
    story.heal(story.fault("delete_pod", 2)).wait(0.1).delete_pod(2).wait(1).remove(2)
    story.claims.pop("data-2", None)
    assert alarms(story.wait(1).join(2)) == expected


@pytest.mark.parametrize("keep_claim", [False, True])
def test_a_wiped_member_may_crash_loop_until_it_is_replaced(keep_claim):
    story = Story()
    story.heal(story.fault("wipe", 2)).wait(0.2).down(2)
    for _ in range(3):
        story.wait(12).restart(2, exit_code=2)
    assert alarms(story.leave(2, keep_claim=keep_claim).join(2)) == {}


def test_an_unexplained_restart_or_replacement_fails():
    assert alarms(Story().down(2).wait(1).up(2).restart(2)) == {"restarts": "fail"}
    assert alarms(Story().replace_pod(2)) == {"restarts": "fail"}


def test_a_fault_explains_a_late_count_but_not_another_crash_or_pod():
    def killed():
        story = Story()
        return story.heal(story.fault("kill", 2)).wait(0.2).down(2).wait(1).up(2).wait(3)

    assert alarms(killed().restart(2)) == {}
    assert alarms(killed().down(2).wait(1).up(2).restart(2)) == {"restarts": "fail"}
    assert alarms(killed().restart(1)) == {"restarts": "fail"}


def test_a_refused_eviction_explains_nothing():
    story = Story()
    story.emit(replace(story.fault("evict", 2, confirmed=False), phase="refused"))
    assert alarms(story.replace_pod(2)) == {"restarts": "fail", "faults": "inconclusive"}


def test_a_rollout_restarts_each_member_once():
    def rolled():
        story = Story().desire(rollout=True).wait(1)
        return story.replace_pod(2).replace_pod(1).elect(1).replace_pod(0)

    assert alarms(rolled()) == {}
    assert alarms(rolled().replace_pod(2)) == {"restarts": "fail"}


def test_a_removed_member_may_restart_before_its_pod_goes():
    story = Story(claims=False).desire(size=2).remove(2).wait(1).restart(2, exit_code=0)
    assert alarms(story.wait(10).restart(2, exit_code=0).delete_pod(2)) == {}


@pytest.mark.parametrize(("crashes", "expected"), [(1, {}), (2, {"restarts": "fail"})])
def test_a_new_member_may_stumble_but_not_crash_loop(crashes, expected):
    story = Story().scale(2).desire(size=3).add(2)
    for _ in range(crashes):
        story.wait(2).restart(2, exit_code=1)
    assert alarms(story.wait(1).start(2)) == expected


@pytest.mark.parametrize(
    ("seconds", "stall", "expected"),
    [(9, 0, {}), (60, 0, SILENT), (60, 5, SILENT), (14, 5, {"voters-answer": "inconclusive"})],
)
def test_voters_may_not_go_dark_for_no_reason(seconds, stall, expected):
    assert alarms(Story(5).down(3, 4).stall(stall).wait(seconds).up(3, 4)) == expected


@pytest.mark.parametrize(
    ("kind", "victim", "expected"),
    [("pause", 4, {}), ("slow_disk", 4, {}), ("pause", 3, SILENT), ("hog", 4, SILENT)],
)
def test_a_fault_explains_the_silence_of_the_member_that_it_stopped(kind, victim, expected):
    story = Story(5)
    fault = story.fault(kind, victim)
    assert alarms(story.down(4).wait(40).heal(fault).wait(5).up(4)) == expected


def test_a_later_fault_or_restart_does_not_explain_an_earlier_silence():
    story = Story(5).down(4).wait(20)
    assert alarms(story.heal(story.fault("kill", 4)).wait(2).up(4)) == SILENT
    story = Story(5).down(4).wait(20).up(4).wait(20)
    assert alarms(story.desire(rollout=True).restart(4)) == SILENT


def test_a_restart_in_place_is_not_dated_by_the_silence_of_a_fault_that_follows():
    story = Story().desire(rollout=True).down(2).wait(12).restart(2).up(2).wait(1)
    fault = story.fault("pause", 2)
    assert alarms(story.down(2).wait(5).heal(fault).up(2)) == {}


def test_a_member_may_be_slow_to_join_to_roll_or_to_go():
    story = Story(features=[]).desire(size=4).add(3, learner=False).wait(25).start(3)
    story.desire(rollout=True).wait(3).replace_pod(3, seconds=25).wait(3)
    story.down(2).wait(25).restart(2).up(2).settle().wait(3)
    assert alarms(story.desire(size=3).down(3).wait(1).remove(3).wait(25).delete_pod(3)) == {}


def test_the_operator_may_restart_only_in_a_fault():
    crashed = ev.Pod(cluster="", name="operator", uid="op", restarts=1, last_exit_code=2)
    assert alarms(Story().emit(crashed)) == {"restarts": "fail"}
    story = Story()
    assert alarms(story.heal(story.fault("operator_crash")).wait(1).emit(crashed)) == {}
    replaced = Story().emit(replace(crashed, restarts=0, terminating=True))
    assert alarms(replaced.emit(replace(crashed, name="next", uid="op2", restarts=4))) == {}


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("api_outage", {}),
        ("operator_stall", {"restarts": "fail"}),
        ("partition_operator", {"restarts": "fail"}),
    ],
)
def test_an_operator_that_keeps_its_lease_has_no_reason_to_restart(kind, expected):
    story = Story()
    fault = story.fault(kind)
    story.wait(2).emit(ev.Pod(cluster="", name="operator", uid="op", restarts=1))
    assert alarms(story.wait(2).heal(fault)) == expected


def test_an_operator_that_was_never_seen_may_have_restarted():
    events = Story().finish()
    events.remove(next(pod for pod in only(events, ev.Pod) if not pod.cluster))
    assert alarms(events) == {"restarts": "inconclusive"}


def with_one_held_down(size, seconds=5):
    story = Story(size)
    fault = story.fault("hold_down", 1)
    return story.wait(0.2).down(1).wait(seconds), fault


@pytest.mark.parametrize(
    ("size", "down_for", "verdict"), [(3, 5, "fail"), (5, 5, "pass"), (3, 0.5, "pass")]
)
def test_a_rollout_needs_slack_that_the_operator_could_know_of(size, down_for, verdict):
    story, fault = with_one_held_down(size, down_for)
    story.desire(rollout=True).replace_pod(2).heal(fault).up(1)
    assert results(story)["quorum-margin"].verdict == verdict


def test_a_rollout_may_take_the_member_that_is_down():
    story, fault = with_one_held_down(3)
    assert alarms(story.desire(rollout=True).replace_pod(1).heal(fault)) == {}


@pytest.mark.parametrize(("stall", "verdict"), [(0, "fail"), (2, "inconclusive")])
def test_a_rollout_that_does_not_wait_fails_even_with_no_outage(stall, verdict):
    story = Story().desire(rollout=True).wait(1).stall(stall).change_pod(2, terminating=True)
    story.wait(0.1).change_pod(1, terminating=True).wait(0.1).replace_pod(2).replace_pod(1)
    assert alarms(story) == {"quorum-margin": verdict}


@pytest.mark.parametrize(
    ("victims", "apart", "seconds", "expected"),
    [
        ((2, 3, 4), 0, 0.6, {"quorum-margin": "fail"}),
        ((2, 3, 4), 1, 3, {"quorum-margin": "fail"}),
        ((3, 4), 0, 3, {}),
    ],
)
def test_restarts_in_place_need_slack_too(victims, apart, seconds, expected):
    story = Story(5).desire(rollout=True).wait(1)
    for index in victims:
        story.down(index).wait(apart)
    story.wait(seconds).up(*victims).wait(4)
    for index in victims:
        story.restart(index)
    assert alarms(story) == expected


def test_restarts_in_place_may_follow_closely_and_be_counted_late():
    story = Story().desire(rollout=True).wait(1).down(2).wait(2).down(1).wait(0.3).up(2)
    assert alarms(story.wait(2).up(1).wait(3).restart(2).restart(1)) == {}


@pytest.mark.parametrize(("down_for", "verdict"), [(5, "fail"), (3, "pass")])
def test_a_restart_in_place_may_have_been_ordered_before_a_fault_showed(down_for, verdict):
    story, fault = with_one_held_down(3, down_for)
    story.desire(rollout=True).down(2).wait(3).restart(2).up(2).heal(fault).up(1)
    assert results(story)["quorum-margin"].verdict == verdict


def test_a_member_seen_to_return_just_after_the_next_stop_was_not_certainly_down():
    story = Story().desire(rollout=True).wait(1).delete_pod(2).new_pod(2).wait(4)
    story.change_pod(1, terminating=True).wait(1).up(2).replace_pod(1)
    assert alarms(story) == {}


@pytest.mark.parametrize(("size", "verdict"), [(3, "fail"), (4, "pass")])
def test_a_removal_is_judged_by_the_quorum_that_follows_it(size, verdict):
    story, fault = with_one_held_down(size)
    story.desire(size=size - 1).leave(size - 1).wait(5).heal(fault).up(1)
    assert results(story)["quorum-margin"].verdict == verdict


@pytest.mark.parametrize("leaver_is_down", [True, False])
@pytest.mark.parametrize(("list_late_by", "excused"), [(0.01, True), (1.2, True), (3, False)])
def test_a_rollout_at_two_voters_may_show_before_the_removal_that_led_to_it(
    leaver_is_down, list_late_by, excused
):
    story = Story().desire(rollout=True).wait(0.1).desire(size=2).wait(0.1)
    if leaver_is_down:
        story.change_pod(2, terminating=True).down(2).wait(3)
    story.change_pod(1, terminating=True).freeze(list_late_by + 4).wait(list_late_by)
    story.leave(2).replace_pod(1).elect(0)
    harm = dict.fromkeys(("quorum-margin", "write-gap", "elections"), "fail")
    assert alarms(story) == ({} if excused else harm)


def test_stopping_one_of_two_voters_before_removing_it_fails():
    story = Story(2, claims=False).desire(size=1).delete_pod(1).wait(5).remove(1)
    assert alarms(story) == {"quorum-margin": "fail"}


@pytest.mark.parametrize(("removed_after", "verdict"), [(0.1, "pass"), (3, "fail")])
def test_a_removal_cannot_show_while_the_voter_that_stays_is_paused(removed_after, verdict):
    story = Story(2).desire(size=1).wait(0.1)
    fault = story.fault("pause", 0)
    story.wait(0.1).delete_pod(1).wait(0.5).down(0).wait(8).heal(fault).up(0)
    assert results(story.wait(removed_after).remove(1))["quorum-margin"].verdict == verdict


@pytest.mark.parametrize("paused_s", [5, 25])
@pytest.mark.parametrize("pod_is", ["restarted", "left dead", "deleted"])
def test_no_check_alarms_at_a_removal_that_a_pause_hid(pod_is, paused_s):
    story = Story(2).desire(size=1).wait(0.1)
    fault = story.fault("pause", 0)
    story.freeze(paused_s + 1.3).wait(0.2).down(1).wait(1).down(0)
    if pod_is == "restarted":
        story.restart(1)
    elif pod_is == "deleted":
        story.delete_pod(1)
    story.wait(paused_s).heal(fault).up(0).wait(0.1).leave(1)
    assert alarms(story) == {}


def test_a_pause_hides_no_crash_from_well_before_it():
    story = Story(2).desire(size=1).wait(0.1).down(1).restart(1).wait(3)
    fault = story.fault("pause", 0)
    story.down(0).wait(5).heal(fault).up(0).wait(0.1).leave(1)
    assert results(story)["restarts"].verdict == "fail"


@pytest.mark.parametrize(("paused", "verdict"), [(True, "pass"), (False, "fail")])
def test_a_removal_that_a_pause_hid_is_judged_by_the_size_asked_for_then(paused, verdict):
    story = Story(2).desire(size=1).wait(0.1).delete_pod(1).desire(size=2)
    if paused:
        fault = story.fault("pause", 0)
        story.wait(1).down(0).wait(20).heal(fault).up(0)
    story.wait(0.1 if paused else 21).leave(1).join(1)
    assert results(story)["identity"].verdict == verdict


def test_a_fault_that_takes_quorum_is_not_the_operators_doing():
    story, fault = with_one_held_down(3)
    story.heal(story.fault("delete_pod", 2)).wait(0.1).freeze(3).replace_pod(2).heal(fault).up(1)
    assert alarms(story) == {}


@seed(1)
@settings(max_examples=25, deadline=None, database=None)
@given(st.lists(st.sampled_from([1, 2, 3, 5, "roll", "kill", "evict", "transfer"]), max_size=5))
def test_no_sequence_of_correct_work_alarms(steps):
    story = Story()
    for step in steps:
        size, last = len(story.members), len(story.members) - 1
        if isinstance(step, int):
            story.transfer(0).wait(0.1).scale(step)
        elif step == "roll":
            story.desire(rollout=True).wait(0.1)
            for index in range(size):
                story.elect((index + 1) % size).freeze(3.6 if size < 3 else 0).replace_pod(index)
        elif step == "transfer":
            story.transfer(last)
        elif step == "evict" and size == 2:  # a sound budget refuses it
            continue
        else:
            fault = story.fault(step, last)
            story.freeze(3 if size < 3 else 0).wait(0.1)
            if step == "kill":
                story.heal(fault).down(last).wait(3).up(last).restart(last)
            else:
                story.replace_pod(last).heal(fault)
        story.wait(0.5).settle().wait(0.5)
    assert alarms(story) == {}
