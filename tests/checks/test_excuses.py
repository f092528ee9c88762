"""Each excuse covers its own subject and span, and nothing else."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

import stress.checks
from stress.checks import Record, Violation, failed, judge, of_kind
from stress.model import Effects, Span, excuses
from stress.record import events as ev
from stress.record.effects import FAULTS, REDEPLOYMENT
from tests.checks.story import Story, alarms, only, results

IDENTITY = {"identity": "fail"}


def test_no_check_names_a_fault_or_knows_a_lag():
    for file in Path(stress.checks.__file__).parent.rglob("*.py"):
        source = file.read_text()
        assert not set(re.findall(r'"(\w+)"', source)) & FAULTS.keys(), file
        assert not re.search(r"import lag\b|model\.lag|^\w*(LAG|SKEW|GRACE)\w* =", source, re.M), (
            file
        )


def test_a_fault_is_known_by_the_effects_in_its_record_and_not_by_its_name():
    def story_with(effects):
        story = Story()
        fault = ev.Fault(
            id=99, phase="begin", kind="novel", cluster="c", pods=["c-2"], effects=effects
        )
        story.emit(fault).emit(replace(fault, phase="confirmed"))
        return story.down(2).wait(20).heal(fault).up(2)

    assert alarms(story_with(Effects(members="freezes", lasts=True))) == {}
    assert alarms(story_with(Effects(takes_cpu=True))) == {"voters-answer": "fail"}
    made = excuses(Record(story_with(Effects(members="freezes")).finish()), "c")
    assert ("silence", "c-2", Span(17, 37)) in [(e.allows, e.subject, e.span) for e in made]


@pytest.mark.parametrize(
    ("victims", "expected"), [((0,), {}), ((3, 4), {"write-gap": "fail"}), ((2, 3, 4), {})]
)
def test_a_slow_disk_excuses_a_gap_only_if_commits_must_wait_for_it(victims, expected):
    story = Story(5)
    fault = story.fault("slow_disk", *victims)
    assert alarms(story.freeze(3).wait(5).heal(fault)) == expected


@pytest.mark.parametrize(("unready", "expected"), [(2, {}), (1, {"voters-ready": "fail"})])
def test_failed_probes_excuse_only_that_members_unreadiness(unready, expected):
    story = Story()
    fault = story.fault("fail_readiness", 2)
    story.change_pod(unready, ready=False).wait(30).heal(fault)
    assert alarms(story.change_pod(unready, ready=True)) == expected


def test_a_voter_that_only_looks_down_still_counts_for_quorum():
    story = Story().desire(rollout=True)
    held, probes = story.fault("hold_down", 1), story.fault("fail_readiness", 2)
    story.down(1).change_pod(2, ready=False).wait(5).replace_pod(2).heal(held).heal(probes).up(1)
    assert results(story)["quorum-margin"].verdict == "fail"


def second_taken(first, second, **options):
    story = Story(**options)
    one = story.fault(first, 1)
    if first == "pause":
        story.down(1).wait(0.5)
    else:
        story.delete_pod(1).wait(3)
    two = story.fault(second, 2)
    story.freeze(8).delete_pod(2).heal(two).wait(7.5).heal(one)
    if first != "pause":
        story.new_pod(1)
    return story.new_pod(2).up(1, 2).change_pod(1, ready=True).change_pod(2, ready=True)


@pytest.mark.parametrize(
    ("first", "second", "options", "is_blamed"),
    [
        ("evict", "evict", {}, True),
        ("hold_down", "evict", {}, True),
        ("evict", "evict", {"features": []}, False),
        ("evict", "delete_pod", {}, False),
        ("pause", "evict", {}, False),  # Kubernetes still took the paused one for Ready
    ],
)
def test_an_eviction_that_a_claimed_budget_should_refuse_is_no_excuse(
    first, second, options, is_blamed
):
    harm = {"write-gap": "fail", "disruption-budget": "fail"}
    assert alarms(second_taken(first, second, **options)) == (harm if is_blamed else {})


def renewed(story, order, indexes=(2, 1)):
    for number, index in enumerate(indexes):
        if order == "replace":
            story.leave(index).join(index)
        else:
            story.join(10 + number + index * 10).leave(index)
    return story


@pytest.mark.parametrize("order", ["replace", "surge"])
def test_a_rollout_may_replace_members_with_no_volume_or_by_a_declared_strategy(order):
    assert alarms(renewed(Story(claims=False).desire(rollout=True).wait(1), order)) == {}
    assert alarms(renewed(Story().desire(rollout=True).wait(1), order)) == IDENTITY
    declared = Story().limited(strategy=ev.Strategy(rollout=order))
    assert alarms(renewed(declared.desire(rollout=True).wait(1), order)) == {}


def test_a_rollout_replaces_each_member_once_and_only_while_it_runs():
    assert (
        alarms(renewed(Story(claims=False).desire(rollout=True).wait(1), "replace", (2, 2)))
        == IDENTITY
    )
    over = Story(claims=False).desire(rollout=True).wait(1).settle().wait(5)
    assert alarms(renewed(over, "replace")) == IDENTITY


@pytest.mark.parametrize(("exit_code", "expected"), [(2, {}), (137, IDENTITY)])
def test_a_member_that_crashes_on_its_data_may_be_replaced(exit_code, expected):
    story = Story()
    story.heal(story.fault("kill", 2)).down(2).wait(2).restart(2, exit_code).wait(3)
    assert alarms(story.leave(2).join(2)) == expected


def test_a_member_that_crashes_on_a_rollout_has_lost_nothing():
    story = Story().desire(rollout=True).wait(3).down(2).wait(1).restart(2, exit_code=1).wait(3)
    assert alarms(story.leave(2).join(2)) == IDENTITY


@pytest.mark.parametrize(("claim", "expected"), [("data-2", {}), ("data-1", IDENTITY)])
def test_a_member_whose_claim_was_deleted_may_be_replaced(claim, expected):
    story = Story()
    detail = f"persistentvolumeclaims/{claim}"
    fault = ev.Fault(id=99, phase="begin", kind="delete_object", detail=detail)
    story.emit(fault).emit(replace(fault, phase="confirmed")).heal(fault)
    assert alarms(story.wait(1).leave(2).join(2)) == expected


@pytest.mark.parametrize(("patience_s", "expected"), [(20, {}), (60, IDENTITY), (None, IDENTITY)])
def test_a_dead_member_may_be_replaced_after_the_declared_time(patience_s, expected):
    story = Story().limited(strategy=ev.Strategy(replaces_dead_after_s=patience_s))
    fault = story.fault("hold_down", 2)
    assert alarms(story.down(2).wait(25).leave(2).heal(fault).join(2)) == expected


@pytest.mark.parametrize(("finishes", "expected"), [(True, {}), (False, IDENTITY)])
def test_an_operator_may_finish_an_edit_that_was_taken_back_if_it_says_so(finishes, expected):
    story = Story().limited(strategy=ev.Strategy(finishes_edits=finishes)).desire(size=5).join(3)
    assert alarms(story.desire(size=3).wait(30).join(4).leave(4).leave(3)) == expected


@pytest.mark.parametrize(("effects", "expected"), [(REDEPLOYMENT, {}), (None, {"status": "fail"})])
def test_the_status_may_go_stale_while_the_harness_redeploys_the_operator(effects, expected):
    story = Story()
    step = ev.Step(id=99, phase="begin", name="redeploy", effects=effects)
    story.emit(step).emit(replace(story.claim, leader="3")).wait(20).emit(
        replace(step, phase="end")
    )
    assert alarms(story.wait(5).publish()) == expected


@pytest.mark.parametrize(("mended", "expected"), [(True, {}), (False, {"status": "inconclusive"})])
def test_a_status_that_is_only_late_at_the_end_has_not_failed(mended, expected):
    story = Story()
    story.truthful = False
    story.transfer(1).finish()
    story.truthful = mended
    assert alarms(story.wait(1).publish().events) == expected


BROKEN = {
    "stall": ev.Stall(t=20, end=30, source="host"),
    "canary": ev.Canary(t=40, trouble="no pod ran"),
    "death": ev.Breakdown(t=25, detail="the node has stopped"),
}


@pytest.mark.parametrize("trouble", BROKEN)
@pytest.mark.parametrize(
    ("kind", "excused_by"),
    [
        ("data", ""),
        ("membership", "stall death"),
        ("availability", "stall canary death"),
        ("reporting", "stall canary death"),
    ],
)
def test_the_judge_excuses_a_users_check_by_its_kind(kind, excused_by, trouble):
    @of_kind(kind)
    def mine(record):
        return Violation.late("too slow", Span(20, 30), excess_s=5)

    result = judge(Record([*Story().wait(20).finish(), BROKEN[trouble]]), [mine])[-1]
    assert result.verdict == ("inconclusive" if trouble in excused_by else "fail")
    assert result.machine == (trouble == "stall" and kind != "data")


def test_a_plain_failure_of_a_data_check_survives_a_broken_kubernetes():
    @of_kind("data")
    def mine(record):
        return failed("lost", 20)

    assert judge(Record([*Story().finish(), BROKEN["canary"]]), [mine])[-1].verdict == "fail"
    with pytest.raises(ValueError, match="use one of data"):
        of_kind("speed")


def test_harm_from_before_the_testbed_died_still_fails():
    story = Story().freeze(3).wait(30).freeze(99).down(0, 1, 2).wait(20)
    found = alarms([*story.finish(), ev.Breakdown(t=48, detail="the node has stopped")])
    assert {name for name, verdict in found.items() if verdict == "fail"} == {"write-gap"}
    assert found["testbed"] == "inconclusive"


@pytest.mark.parametrize(("frozen", "verdict"), [(True, "inconclusive"), (False, "fail")])
def test_a_node_that_used_no_cpu_was_frozen(frozen, verdict):
    events = Story().freeze(4).wait(10).finish()
    for sample in only(events, ev.Usage) if frozen else ():
        sample.cpu_s["node"] -= min(4, max(0, sample.t - 17))
    assert alarms(events) == {"write-gap": verdict}
