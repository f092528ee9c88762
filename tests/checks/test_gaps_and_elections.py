import pytest

from stress.checks import Record, elections, write_gaps
from stress.record import events as ev
from tests.checks.story import Story, alarms, results

GAP = {"write-gap": "fail"}
BOTH = {"write-gap": "fail", "elections": "fail"}


@pytest.mark.parametrize(
    ("timeout_ms", "seconds", "expected"),
    [(1000, 0.9, {}), (1000, 1.05, {}), (1000, 1.1, GAP), (2500, 2.4, {}), (2500, 3, GAP)],
)
def test_planned_work_may_take_one_election_timeout(timeout_ms, seconds, expected):
    assert alarms(Story(timeout_ms=timeout_ms).freeze(seconds).wait(seconds)) == expected


def test_an_undeclared_freeze_is_reported_with_its_time_and_step():
    events = Story().step("scale").freeze(3).wait(3).finish()
    result = results(events)["write-gap"]
    assert (result.t, result.step) == (pytest.approx(17, abs=0.05), "scale")
    assert "3,000 ms" in result.detail
    [gap] = write_gaps(Record(events), "c", at_least_ms=100)
    assert (gap.budget_ms, gap.verdict, gap.step) == (1000, "fail", "scale")


def test_the_edges_of_the_load_count():
    assert alarms(Story().wait(1).freeze(60)) == GAP
    story = Story()
    story.freezes.append((0, 4))
    assert alarms(story) == GAP


@pytest.mark.parametrize(
    ("offset", "seconds", "verdict"),
    [(0, 2.1, "inconclusive"), (0, 1.5, "fail"), (2.5, 9, "fail"), (4, 9, "fail")],
)
def test_only_a_stall_that_covers_the_excess_excuses_a_gap(offset, seconds, verdict):
    story = Story().freeze(3).wait(offset).stall(seconds, "disk").stall(seconds, "host")
    assert alarms(story.wait(10)) == {"write-gap": verdict}


def fsyncs(total_ms, under_ms):
    return ev.WalFsync(
        cluster="c", pod="c-0", count=140, total_ms=total_ms, slowest_under_ms=under_ms
    )


@pytest.mark.parametrize(
    ("gap_s", "scraped_after_s", "seen", "verdict"),
    [
        (1.16, 2, fsyncs(1394, 1024), "inconclusive"),
        (3.9, 4, fsyncs(3900, 4096), "inconclusive"),
        (9, 9, fsyncs(9000, None), "inconclusive"),
        (1.16, 2, fsyncs(1394, 128), "fail"),  # a slow disk, but no stall
        (3, 4, fsyncs(4000, 1024), "fail"),
        (3, 4, fsyncs(1100, 2048), "fail"),
        (1.16, 8, fsyncs(1394, 1024), "fail"),
        (1.16, -1, fsyncs(1394, 1024), "fail"),
    ],
)
def test_with_no_probe_of_the_disk_a_members_fsync_can_excuse_a_gap(
    gap_s, scraped_after_s, seen, verdict
):
    story = Story().freeze(gap_s).wait(scraped_after_s).emit(seen).wait(12)
    assert alarms(story) == {"write-gap": verdict}


def test_a_probe_that_saw_no_stall_outweighs_a_members_fsync():
    story = Story().freeze(1.16).emit(ev.Disk(fsync_ms=2)).wait(2).emit(fsyncs(1394, 1024))
    assert alarms(story) == GAP


@pytest.mark.parametrize(
    ("kind", "expected"), [("hog", BOTH), ("operator_crash", BOTH), ("slow_disk", {})]
)
def test_of_faults_that_stop_no_member_only_a_slow_disk_excuses(kind, expected):
    story = Story()
    fault = story.fault(kind)
    assert alarms(story.freeze(3).wait(3).elect(1).heal(fault)) == expected


@pytest.mark.parametrize("kind", ["kill", "pause", "hold_down", "partition"])
@pytest.mark.parametrize(
    ("victim", "seconds", "expected"), [(0, 3.8, {}), (0, 4.2, GAP), (2, 1.5, GAP)]
)
def test_only_the_leaders_loss_allows_four_timeouts(kind, victim, seconds, expected):
    story = Story()
    fault = story.fault(kind, victim)
    story.freeze(seconds).wait(0.2).down(victim).wait(seconds - 0.2)
    if victim == 0:
        story.elect(1)
    assert alarms(story.wait(5).heal(fault).up(victim)) == expected


@pytest.mark.parametrize(("seconds", "expected"), [(1.9, {}), (2.5, GAP)])
def test_an_evicted_leader_has_one_more_timeout_to_hand_over(seconds, expected):
    story = Story()
    fault = story.fault("evict", 0)
    story.freeze(seconds).wait(seconds).elect(1).replace_pod(0).heal(fault)
    assert alarms(story) == expected


def test_a_partition_that_leaves_the_leader_a_quorum_allows_nothing():
    story = Story()
    fault = story.fault("partition", 0, 1)
    assert alarms(story.freeze(2).wait(5).heal(fault)) == GAP


def test_a_member_returning_from_a_partition_may_raise_the_term():
    story = Story()
    fault = story.fault("partition", 2)
    assert alarms(story.wait(10).heal(fault).wait(0.3).freeze(2).wait(2).elect(1)) == {}


@pytest.mark.parametrize(("recovery", "expected"), [(29, {}), (32, GAP)])
def test_faults_combine_to_deny_quorum_while_a_member_is_yet_to_answer(recovery, expected):
    story = Story()
    story.heal(story.fault("kill", 1)).wait(0.2).down(1).wait(5)
    fault = story.fault("pause", 2)
    story.freeze(40 + recovery).wait(0.2).down(2).wait(39.8).heal(fault)
    story.restart(1).up(1, 2).elect(1).wait(recovery)
    assert alarms(story) == expected


def both_killed(story, seconds):
    return story.heal(story.fault("kill", 0, 1)).freeze(seconds).down(0, 1)


def back(story):
    return story.restart(0).restart(1).up(0, 1).elect(1).wait(1)


@pytest.mark.parametrize(
    ("earlier_kills", "seconds", "expected"),
    [(0, 29, {}), (0, 32, GAP), (1, 39, {}), (1, 42, GAP), (3, 69, {}), (3, 72, GAP)],
)
def test_recovery_is_timed_from_the_kill_and_the_kubelets_back_off(
    earlier_kills, seconds, expected
):
    story = Story()
    for _ in range(earlier_kills):
        back(both_killed(story, 2).wait(2))
    assert alarms(back(both_killed(story, seconds).wait(seconds))) == expected


@pytest.mark.parametrize(
    ("kind", "after", "expected"),
    [
        ("hold_down", 20, {}),
        ("api_outage", 20, {}),
        ("operator_stall", 20, {}),
        ("api_outage", 35, GAP),
        ("hog", 20, GAP),
    ],
)
def test_a_further_fault_puts_recovery_off_unless_it_was_overdue(kind, after, expected):
    story = both_killed(Story(), after + 40).wait(after)
    fault = story.fault(kind)
    assert alarms(back(story.wait(20).heal(fault).wait(20))) == expected


@pytest.mark.parametrize(("killed", "expected"), [(True, {}), (False, GAP)])
def test_a_member_that_its_probe_killed_in_a_pause_has_its_back_off(killed, expected):
    story = Story(1)
    fault = story.fault("pause", 0)
    story.freeze(55).down(0).wait(10).restart(0).restart(0).change_pod(0, running=not killed)
    story.heal(fault).wait(45).change_pod(0, running=True).up(0).wait(1)
    assert alarms(story) == expected


@pytest.mark.parametrize(("to_go", "to_return", "expected"), [(25, 25, {}), (1, 35, GAP)])
def test_a_lone_members_rollout_is_timed_from_when_its_pod_went(to_go, to_return, expected):
    story = Story(1).desire(rollout=True).wait(1).freeze(to_go + to_return + 0.6)
    story.change_pod(0, terminating=True).down(0).wait(to_go).replace_pod(0, to_return)
    assert alarms(story) == expected


def test_faults_one_after_the_other_do_not_combine():
    story = Story()
    story.heal(story.fault("kill", 1)).wait(0.2).down(1).wait(3).up(1).wait(1)
    story.freeze(3).heal(story.fault("kill", 2)).wait(0.2).down(2).wait(3).up(2)
    assert alarms(story) == GAP


def test_a_fault_combines_with_a_rollout_that_came_first():
    story = Story().desire(rollout=True).wait(1).delete_pod(2).new_pod(2)
    fault = story.fault("pause", 1)
    story.freeze(6).wait(1).down(1).wait(5).up(2).heal(fault).up(1)
    assert alarms(story) == {}


@pytest.mark.parametrize(("rollout_first", "verdict"), [(True, "pass"), (False, "fail")])
def test_a_restart_in_place_combines_with_a_fault_by_when_it_began(rollout_first, verdict):
    story = Story().desire(rollout=True)
    if rollout_first:
        story.down(2).wait(5)
        fault = story.fault("pause", 1)
    else:
        fault = story.fault("pause", 1)
        story.down(1).wait(5)
    story.down(1, 2).freeze(6).wait(6).restart(2).up(2).heal(fault).up(1)
    assert results(story)["write-gap"].verdict == verdict


@pytest.mark.parametrize(("size", "expected"), [(1, {}), (2, {}), (3, BOTH)])
def test_a_rollout_is_an_outage_only_at_one_or_two_voters(size, expected):
    story = Story(size).desire(rollout=True).wait(1).freeze(6).replace_pod(size - 1, seconds=5)
    assert alarms(story.elect(0)) == expected


def test_mixed_timers_allow_the_larger_until_the_rollout_settles():
    def rollout():
        return Story(timeout_ms=2500).desire(election_timeout_ms=1000, rollout=True).wait(5)

    assert alarms(rollout().freeze(2).wait(2)) == {}
    assert alarms(rollout().settle().wait(5).freeze(2).wait(2)) == GAP
    assert alarms(rollout().freeze(1.5).wait(1.5).elect(1)) == {"elections": "fail"}


def test_a_transfer_is_a_planned_election():
    events = Story().freeze(0.3).wait(0.3).elect(1).finish()
    assert alarms(events) == {}
    assert [(e.term, e.leader, e.planned) for e in elections(Record(events), "c")] == [
        (3, "c-1", True)
    ]


def test_a_gap_that_follows_a_transfer_is_no_election():
    assert alarms(Story().freeze(2).wait(0.2).elect(1).wait(2)) == GAP


@pytest.mark.parametrize("seconds", [0.95, 1.3, 2])
@pytest.mark.parametrize("follower_down", [False, True])
def test_removing_the_leader_with_no_transfer_fails(seconds, follower_down):
    story = Story(5).elect(4).wait(5)
    if follower_down:
        fault = story.fault("hold_down", 1)
        story.down(1).wait(5)
    story.desire(size=4).freeze(seconds).wait(0.1).remove(4).wait(seconds).elect(0).delete_pod(4)
    if follower_down:
        story.heal(fault).up(1)
    result = results(story)["elections"]
    assert result.verdict == "fail"
    assert "removed with no transfer" in result.detail


@pytest.mark.parametrize("kind", ["hold_down", "pause", "partition"])
@pytest.mark.parametrize(("after", "expected"), [(3, {}), (20, {"elections": "fail"}), (38, {})])
def test_a_follower_explains_an_election_only_as_it_goes_or_returns(kind, after, expected):
    story = Story(5)
    fault = story.fault(kind, 4)
    story.down(4).wait(after).freeze(0.9).wait(0.9).elect(1).wait(39.1 - after)
    assert alarms(story.heal(fault).up(4)) == expected


def test_a_second_fault_explains_an_election_deep_in_the_first():
    story = Story(5)
    first = story.fault("hold_down", 4)
    story.down(4).wait(20).heal(story.fault("kill", 3)).down(3).freeze(0.9).wait(0.9).elect(1)
    assert alarms(story.up(3).wait(20).heal(first).up(4)) == {}


def test_an_election_after_a_stall_is_inconclusive():
    story = Story().freeze(1.5).stall(1.2, "host").wait(1.5).elect(1)
    assert alarms(story) == {"write-gap": "inconclusive", "elections": "inconclusive"}


def test_a_candidate_that_never_wins_is_no_election():
    story = Story()
    lonely = ev.MemberStatus(
        cluster="c", pod="c-2", asked=17, answered=True, id="3", cluster_id="c1", term=9
    )
    assert elections(Record(story.emit(lonely).wait(1).publish().finish()), "c") == []


@pytest.mark.parametrize(("after_s", "wrong"), [(0.5, {}), (3, {"write-gap": "fail"})])
def test_an_outgrown_quota_excuses_refused_writes_only_until_it_is_healed(after_s, wrong):
    story = Story()
    fault = story.fault("outgrow_quota")
    story.freeze(20 + after_s).wait(20).heal(fault).wait(5)
    assert alarms(story) == wrong


def test_an_outgrown_quota_excuses_no_unready_voter():
    story = Story()
    fault = story.fault("outgrow_quota")
    story.freeze(20).change_pod(1, ready=False)
    story.publish().wait(20).change_pod(1, ready=True)
    story.publish().heal(fault).wait(5)
    assert alarms(story) == {"voters-ready": "fail"}
