from dataclasses import replace

import pytest

from stress.record import events as ev
from tests.checks.story import Story, results


def founded(idle_s=16):
    """`c` has settled, and `d` is a neighbour that was there before."""
    story = Story(idle_s=0).proxied()
    story.events.append(ev.ResourceEdit(t=0.5, cluster="d", generation=1))
    for kind in ("services", "configmaps", "jobs", "pods"):
        story.call("create", kind, "x", 201, content="first")
    return story.wait(idle_s)


def edit_neighbour(story, **edit):
    return story.emit(ev.ResourceEdit(cluster="d", generation=2, **edit)).wait(0.5)


def delete(story, kind="services", name="x"):
    return story.call("delete", kind, name, cluster="").wait(1)


def remake(story, kind="configmaps"):
    return delete(story, kind).call("create", kind, "x", 201, content="first").wait(1)


def change(story, content, kind="configmaps"):
    return story.call("patch", kind, "x", content=content).wait(1)


def revert(story, kind="configmaps"):
    return change(change(story, "second", kind), "first", kind)


def verdict(story):
    return results(story)["ownership"].verdict


def test_it_applies_only_with_the_proxy_and_two_clusters():
    assert verdict(founded()) == "pass"
    assert "ownership" not in results(founded().limited(proxied=False))
    assert "ownership" not in results(Story().proxied().call("create", "services", "x"))


def test_a_write_may_not_move_an_object_to_another_cluster():
    result = results(founded().call("update", "services", "x", cluster="d"))["ownership"]
    assert (result.verdict, result.kind) == ("fail", "membership")
    assert "from c to d: update services x" in result.detail
    assert verdict(founded().call("patch", "pods", "c-1", cluster="d")) == "fail"


@pytest.mark.parametrize(
    "call",
    [
        ("create", "services", "x", 201),
        ("patch", "services", "x", 201),
        ("update", "services", "x", 409),
        ("update", "services/status", "x"),
        ("update", "secrets", "x"),
    ],
)
def test_what_is_no_move(call):
    assert verdict(founded().call(*call, cluster="d")) == "pass"


def test_what_a_deleted_cluster_left_may_be_adopted():
    story = edit_neighbour(founded().call("create", "secrets", "s", cluster="d"), deleted=True)
    assert verdict(story.call("update", "secrets", "s")) == "pass"


HARMS = {
    "made again": remake,
    "changed it back": revert,
    "still needed: delete services": delete,
    "still needed: delete persistentvolumeclaims": lambda story: delete(
        story, "persistentvolumeclaims", "data-1"
    ),
    "made again: delete pods": lambda story: (
        story.call("delete", "pods", "c-1", cluster="").wait(0.05).replace_pod(1)
    ),
}


@pytest.mark.parametrize("harm", HARMS)
def test_harm_to_a_resting_cluster_fails_only_after_a_neighbours_edit(harm):
    result = results(HARMS[harm](edit_neighbour(founded(), deleted=True)))["ownership"]
    assert result.verdict == "fail"
    assert harm in result.detail
    assert verdict(HARMS[harm](founded())) == "pass"


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize(
    "reason",
    [
        lambda story: story.desire(),
        lambda story: story.emit(ev.ResourceEdit(cluster="c", generation=2)),
        lambda story: story.heal(story.api_fault("conflict")),
        lambda story: story.down(2).wait(1).up(2),
        lambda story: story.elect(2),
    ],
)
def test_a_cluster_with_a_reason_of_its_own_is_not_harmed(harm, reason):
    assert verdict(HARMS[harm](edit_neighbour(reason(founded()).wait(1)))) == "pass"


def test_the_neighbours_edit_may_show_after_the_call():
    assert verdict(edit_neighbour(delete(founded()))) == "fail"


def test_a_label_may_change_just_before_its_election_shows():
    story = change(edit_neighbour(founded()), "second").elect(1)
    assert verdict(change(story, "first")) == "pass"


@pytest.mark.parametrize(
    "act",
    [
        lambda story: delete(story, "configmaps"),
        lambda story: delete(story, "pods"),
        lambda story: remake(story, "pods"),
        lambda story: remake(story, "jobs"),
        lambda story: change(story, "second"),
        lambda story: change(change(story, "first"), "first"),
        lambda story: revert(story, "services/status"),
        lambda story: change(change(story, "scale", "configmaps/scale"), "first"),
        lambda story: story.call("delete", "services", "x", 404),
        lambda story: story.call("delete", "services", "theirs", cluster="d"),
    ],
)
def test_leftovers_passing_objects_and_lasting_changes_are_no_harm(act):
    assert verdict(act(edit_neighbour(founded()))) == "pass"


def test_the_operator_may_finish_its_work_after_the_cluster_settles():
    assert verdict(delete(edit_neighbour(founded(5)))) == "pass"
    assert verdict(remake(edit_neighbour(founded(0.5)))) == "pass"
    assert verdict(remake(edit_neighbour(founded(5)))) == "fail"


def test_a_cluster_that_was_edited_may_have_no_more_use_for_an_object():
    assert verdict(delete(edit_neighbour(founded().scale(4).wait(16)))) == "pass"
    assert verdict(remake(edit_neighbour(founded().scale(4).wait(16)))) == "fail"


def test_what_the_clusters_own_next_edit_undoes_is_no_harm():
    story = change(edit_neighbour(founded()), "second").desire(size=4)
    assert verdict(change(story, "first").join(3)) == "pass"


def test_a_habit_from_before_the_neighbours_edit_is_no_trespass():
    assert verdict(revert(edit_neighbour(revert(founded()).wait(5)))) == "pass"


def test_an_overtaken_edit_may_still_be_at_work():
    story = founded().desire(size=4).wait(0.1).desire(size=3).wait(0.1).settle().wait(3)
    assert verdict(revert(edit_neighbour(story))) == "pass"


@pytest.mark.parametrize(("was_growing", "expected"), [(True, "pass"), (False, "fail")])
def test_a_rollout_may_reach_a_pod_of_other_work_after_the_cluster_settles(was_growing, expected):
    story = founded().desire(size=4).wait(0.1) if was_growing else founded()
    story.desire(size=3, rollout=True).wait(1).replace_pod(2).wait(1).settle().wait(3)
    assert verdict(HARMS["made again: delete pods"](edit_neighbour(story))) == expected


def test_an_edit_before_the_first_settling_is_an_edit_too():
    story = founded()
    story.events.append(replace(story.desired, t=0.5))
    assert verdict(delete(edit_neighbour(story))) == "pass"
