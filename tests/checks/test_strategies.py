"""Operators whose ways differ from the reference operator's get the same verdicts."""

from dataclasses import replace

import pytest

from stress.record import events as ev
from tests.checks.story import Story, alarms


class Renaming(Story):
    """Each new pod of a member has a new name, as under a Deployment."""

    def __init__(self):
        self.generations = {}
        super().__init__()
        self.limited(strategy=ev.Strategy(keeps_names=False))

    def name(self, index):
        return super().name(index) + "x" * self.generations.get(index, 0)

    def rename(self, index):
        self.generations[index] = self.generations.get(index, 0) + 1
        self.members[index] = replace(self.members[index], pod=self.name(index))
        return self


def held_down(story, back_after_s):
    fault = story.fault("hold_down", 2)
    story.delete_pod(2).wait(0.1).rename(2).new_pod(2).publish().wait(back_after_s).heal(fault)
    return story.wait(2).up(2).change_pod(2, ready=True).wait(20)


def test_a_member_may_return_in_a_pod_of_another_name():
    assert alarms(held_down(Renaming(), 25)) == {}


def test_its_excuse_ends_when_it_has_returned():
    story = held_down(Renaming(), 5)
    story.down(2).wait(30).up(2)
    assert alarms(story) == {"voters-answer": "fail"}


def test_a_successor_with_another_name_and_id_replaces_an_emptied_member():
    story = Story().limited(strategy=ev.Strategy(keeps_names=False))
    fault = story.fault("wipe", 2)
    story.down(2).heal(fault).wait(1).restart(2, exit_code=1).wait(20).leave(2).join(7)
    assert alarms(story) == {}


@pytest.mark.parametrize(("kind", "is_excused"), [("wipe", True), ("kill", False)])
def test_an_emptied_member_may_answer_for_a_while_before_it_crashes_for_good(kind, is_excused):
    story = Story()
    fault = story.fault(kind, 2)
    story.down(2).heal(fault).wait(1).restart(2).up(2).wait(15)
    story.down(2).wait(10).restart(2, exit_code=2).wait(20).leave(2).join(2)
    assert (alarms(story) == {}) is is_excused


@pytest.mark.parametrize(
    ("has_operator", "expected"), [(False, {}), (True, {"restarts": "inconclusive"})]
)
def test_only_a_target_with_no_operator_may_show_none(has_operator, expected):
    events = Story().limited(has_operator=has_operator).finish()
    assert alarms([e for e in events if not (isinstance(e, ev.Pod) and not e.cluster)]) == expected


@pytest.mark.parametrize("asked", [True, False])
def test_a_cluster_may_stop_only_while_it_is_scaled_to_zero(asked):
    story = Story(1)
    fault = story.fault("scale_to_zero", 0) if asked else None
    story.truthful = False
    story.freeze(23).delete_pod(0).wait(20)
    if fault:
        story.heal(fault)
    story.truthful = True
    story.new_pod(0).wait(2).up(0).elect(0).change_pod(0, ready=True).wait(5)
    assert (alarms(story) == {}) is asked
