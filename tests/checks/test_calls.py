"""What the model and the judge make of the API proxy's record."""

from dataclasses import replace

import pytest

from stress.checks import Record, measure
from stress.model import history_of
from stress.model.stops import member_stops
from stress.record import events as ev
from tests.checks.story import Story, alarms, only, results

OPERATOR = ev.Pod(cluster="", name="operator", uid="op", running=True, ready=True)
STANDBY = replace(OPERATOR, name="standby", uid="op2")
BROKEN = ev.Expectation(name="proxy", verdict="inconclusive", detail="it crashed")


def proxied(*arguments, **options):
    return Story(*arguments, **options).proxied()


def test_a_broken_proxy_excuses_what_follows_but_not_lost_data():
    story = proxied().emit(BROKEN).wait(1).freeze(3).wait(4).leave(2).wait(1)
    events = story.finish()
    only(events, ev.Contents)[0].values.pop("once/3")
    found = alarms(events)
    assert found["durability"] == "fail"
    assert {found[name] for name in ("proxy", "write-gap", "identity")} == {"inconclusive"}
    assert alarms(proxied().freeze(3).wait(4).emit(BROKEN))["write-gap"] == "fail"


def test_a_proxy_that_lagged_is_the_machines_doing():
    result = results(proxied().stall(1.2).wait(2))["proxy"]
    assert (result.verdict, result.machine) == ("inconclusive", True)
    for story in (proxied().stall(0.9), proxied().stall(1.2, "disk"), Story().stall(1.2)):
        assert alarms(story.wait(2)) == {}


def test_a_proxy_that_saw_no_call_proves_nothing():
    assert alarms(Story().limited(proxied=True)) == {"proxy": "inconclusive"}


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (("delete", "pods", "c-2"), "deleted by the operator"),
        (("deletecollection", "pods", "c-2"), "deleted by the operator"),
        (("create", "pods/eviction", "c-2", 201), "evicted by the operator"),
        (("create", "pods/eviction", "c-2", 429), "deleted with no"),
        (("delete", "pods", "c-9"), "deleted with no"),
    ],
)
def test_a_deletion_with_a_call_is_the_operators(call, said):
    result = results(proxied().call(*call).wait(1).replace_pod(2))["restarts"]
    assert f"c-2 was {said}" in result.detail
    assert result.t == (17 if "operator" in said else 18)


@pytest.mark.parametrize(("call_first", "expected"), [(True, {"restarts": "fail"}), (False, {})])
def test_a_fault_explains_only_a_deletion_that_it_came_before(call_first, expected):
    story = proxied()
    if call_first:
        story.call("delete", "pods", "c-2").wait(0.1)
    fault = story.fault("delete_pod", 2)
    story.wait(0.1).call("delete", "pods", "c-2").wait(0.1).replace_pod(2).heal(fault)
    assert alarms(story) == expected


def rolling_with_one_down(down_for):
    story = proxied().desire(rollout=True).call("patch", "pods", "c-2", content="old").wait(11)
    fault = story.fault("pause", 1)
    return story.down(1).wait(down_for), fault


@pytest.mark.parametrize(("status", "verdict"), [(200, "pass"), (500, "fail")])
def test_a_deletion_that_shows_late_is_dated_by_its_call(status, verdict):
    story, fault = rolling_with_one_down(1)
    story.call("delete", "pods", "c-2", status).wait(1.5).replace_pod(2).heal(fault).up(1)
    assert results(story)["quorum-margin"].verdict == verdict


@pytest.mark.parametrize(
    ("down_for", "then_s", "content", "verdict"),
    [
        (2.9, 0.1, "new", "fail"),
        (2.9, 0.1, "old", "pass"),
        (1, 4, "new", "pass"),
        (1, 4, "old", "fail"),
    ],
)
def test_a_restart_in_place_is_dated_by_the_patch_that_changed_the_pod(
    down_for, then_s, content, verdict
):
    story, fault = rolling_with_one_down(down_for)
    story.call("patch", "pods", "c-2", content=content).wait(then_s)
    story.down(2).wait(3).restart(2).up(2).heal(fault).up(1)
    assert results(story)["quorum-margin"].verdict == verdict


@pytest.mark.parametrize(
    ("kind", "after_s", "verdict"),
    [
        ("hold_watches", 10, "pass"),
        ("refuse_calls", 10, "pass"),
        ("cut_off_operator", 10, "pass"),
        ("hold_watches", 20, "fail"),
        ("partition_operator", 10, "fail"),
    ],
)
def test_an_edit_is_known_only_once_the_fault_of_calls_has_ended(kind, after_s, verdict):
    story = proxied().desire(size=4).wait(0.1)
    fault = story.api_fault(kind)
    story.wait(1).desire(size=3).wait(30).heal(fault).wait(after_s).join(3).leave(3)
    assert results(story)["identity"].verdict == verdict


def test_a_fault_of_calls_that_misses_the_edit_gives_no_more_time():
    story = proxied().desire(size=4).wait(0.1).desire(size=3).wait(5)
    fault = story.api_fault("hold_watches")
    assert results(story.wait(30).heal(fault).join(3).leave(3))["identity"].verdict == "fail"


@pytest.mark.parametrize(("kind", "longer_s"), [("hold_watches", 15), ("hog", 0)])
def test_a_pod_made_on_a_stale_view_may_be_rolled_late(kind, longer_s):
    story = proxied()
    fault = story.api_fault(kind)
    story.wait(1).desire(rollout=True).wait(30).heal(fault).wait(5).settle()
    history = history_of(Record(story.events), "c")
    assert history.rollout_of(history.desired.values[-1], story.now - 1).end == story.now + longer_s


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("cut_off_operator", {}),
        ("crash_at_write", {"restarts": "fail"}),
        ("hold_watches", {"restarts": "fail"}),
    ],
)
def test_an_operator_that_is_cut_off_may_fail_to_start_again_and_again(kind, expected):
    story = proxied()
    fault = story.api_fault(kind)
    for restarts in range(1, 5):
        story.wait(5).emit(replace(OPERATOR, restarts=restarts))
    assert alarms(story.heal(fault)) == expected


@pytest.mark.parametrize(
    ("kind", "expected"), [("operator_down", {}), ("hog", {"restarts": "inconclusive"})]
)
def test_an_operator_that_is_kept_down_is_not_missed(kind, expected):
    story = proxied()
    fault = story.api_fault(kind)
    story.emit(replace(OPERATOR, gone=True)).wait(70).heal(fault).wait(2).emit(STANDBY)
    assert alarms(story) == expected


def test_a_standby_that_goes_leaves_an_operator_that_must_still_tell_the_truth():
    def after_a_standby():
        story = proxied().emit(OPERATOR).emit(STANDBY).wait(1)
        return story.emit(replace(STANDBY, gone=True)).wait(70)

    assert alarms(after_a_standby()) == {}
    story = after_a_standby()
    assert alarms(story.emit(replace(story.claim, member_count=9)).wait(20)) == {"status": "fail"}


def test_a_refused_fault_of_the_api_proves_nothing_whatever_is_checked_afterwards():
    story = proxied()
    story.api_fault("conflict", "refused", "the write was unconditional")
    story.emit(ev.Expectation(name="own", verdict="pass", detail=""))
    result = results(story)["faults"]
    assert result.verdict == "inconclusive"
    assert result.detail.endswith("the conflict was refused (the write was unconditional)")


def test_a_refused_fault_beside_a_delivered_one_is_no_trouble():
    story = proxied()
    story.api_fault("conflict", "refused")
    assert alarms(story.heal(story.api_fault("lose_reply"))) == {}


@pytest.mark.parametrize(
    ("kind", "crashes"), [("crash_at_write", 1), ("operator_down", 0), ("older_view", 0)]
)
def test_only_a_real_crash_is_counted(kind, crashes):
    story = proxied()
    metrics = measure(Record(story.heal(story.api_fault(kind)).finish()))
    assert metrics["crashes_delivered"] == crashes
    assert (metrics["crash_recovery_s"] is not None) == bool(crashes)


def test_the_operators_calls_are_counted_only_with_the_proxy():
    story = proxied().call("create", "pods", "p", 201).call("patch", "pods", "p", fault=1)
    story.call("get", "pods", "q", 404).call("create", "pods", "q", 500, fault=1)
    story.call("update", "leases", "l", 409, outside=True)
    events = story.emit(ev.ApiReads(count=3)).wait(1).emit(ev.ApiReads(count=8)).finish()
    names = ("api_writes", "api_failed_calls", "api_reads")
    assert [measure(Record(events))[name] for name in names] == [2, 1, 8]
    assert [measure(Record(Story().finish()))[name] for name in names] == [None] * 3


@pytest.mark.parametrize(("before_s", "named"), [(1, True), (8, False)])
def test_a_gap_names_the_last_change_to_its_cluster_if_that_was_recent(before_s, named):
    story = proxied().call("patch", "services", "c").wait(before_s)
    story.call("patch", "etcdclusters/status", "c").call("create", "events", "e", cluster="")
    story.call("patch", "services", "d", cluster="d").call("delete", "pods", "c-9", 404)
    story.freeze(3).wait(1).call("patch", "services", "later").wait(3)
    detail = results(story)["write-gap"].detail
    assert detail.endswith("last write was patch services c, at 17.00 s") == named
    assert ("last write" in detail) == named


def test_deleting_a_pod_that_a_fault_had_deleted_does_not_make_it_the_operators():
    story = proxied()
    fault = story.fault("delete_pod", 2)
    story.wait(0.1).call("delete", "pods", "c-2").wait(0.1).replace_pod(2).heal(fault)
    (stop,) = member_stops(Record(story.finish()), "c")
    assert stop.call is None
