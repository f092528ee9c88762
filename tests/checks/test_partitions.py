"""A partition goes on until TCP sends again, and cuts off whichever side has no quorum."""

import pytest

from stress.checks import Record
from stress.model.excuses import TERMS_PER_FAULT, excuses
from stress.model.history import history_of
from stress.model.margin import taken_voters
from stress.model.outages import outages
from stress.record import events as ev
from tests.checks.story import Story, alarms

REQUESTS = {"requests": "fail"}
EITHER_SIDE = pytest.mark.parametrize("named", [(2,), (0, 1)])


def outages_in(story):
    return outages(Record(story.finish()), "c")


def reads(story, pod, since, until, *, unanswered_until=0.0):
    """Four a second. One that would wait for over 5 s fails."""
    for tick in range(int(since * 4), int(until * 4)):
        t = tick / 4
        end = max(t, unanswered_until) + 0.01
        outcome = "ok" if end - t <= 5 else "failed"
        op = ev.Op(t=t, end=min(end, t + 5), cluster="c", pod=pod, kind="get", key="shared/0",
                   outcome=outcome)  # fmt: skip
        story.events.append(op)


def healed_late(kind, seconds, late_s, *, named=(2,)):
    story = Story()
    fault, start = story.fault(kind, *named), story.now
    story.wait(seconds).heal(fault).wait(late_s + 5)
    reads(story, "c-2", start, story.now, unanswered_until=start + seconds + late_s)
    return story


@pytest.mark.parametrize(
    ("kind", "seconds", "late_s", "expected"),
    [
        ("partition", 19, 8, {}),
        ("partition", 19, 19, {}),
        ("partition", 19, 35, REQUESTS),
        ("partition", 2, 19, REQUESTS),
        ("partition", 200, 135, REQUESTS),
        ("pause", 19, 19, REQUESTS),  # its kernel went on answering
    ],
)
def test_a_member_may_stay_cut_off_for_as_long_again(kind, seconds, late_s, expected):
    assert alarms(healed_late(kind, seconds, late_s)) == expected


@EITHER_SIDE
@pytest.mark.parametrize(
    ("seconds", "late_s", "allowed_s"), [(19, 8, 8), (19, 20, 19.2), (2, 19, 2.2), (200, 135, 120)]
)
def test_a_partition_ends_with_the_reconnection_or_tcps_longest_wait(
    named, seconds, late_s, allowed_s
):
    [outage] = outages_in(healed_late("partition", seconds, late_s, named=named))
    assert outage.pod == "c-2"
    assert outage.released - outage.fault.end == pytest.approx(allowed_s, abs=0.02)


def test_a_member_that_has_served_again_is_back():
    story = healed_late("partition", 19, 0)
    reads(story, "c-2", story.now + 1, story.now + 10, unanswered_until=story.now + 10)
    assert alarms(story.wait(10)) == REQUESTS


def test_a_member_that_nobody_asked_is_back_at_the_heal():
    story = Story()
    fault = story.fault("partition", 2)
    story.wait(19).heal(fault)
    reads(story, "c-2", story.now + 10, story.now + 11)
    [outage] = outages_in(story.wait(12))
    assert outage.span.end == 36


@EITHER_SIDE
@pytest.mark.parametrize(("late_s", "expected"), [(15, {}), (0, {"write-gap": "fail"})])
def test_a_second_fault_denies_quorum_until_the_member_is_reconnected(named, late_s, expected):
    story = Story()
    fault, start = story.fault("partition", *named), story.now
    story.wait(19).heal(fault).wait(7)
    reads(story, "c-2", start, story.now, unanswered_until=start + 19 + late_s)
    pause = story.fault("pause", 1)
    assert alarms(story.freeze(4).down(1).wait(4).heal(pause).up(1).wait(5)) == expected


@EITHER_SIDE
@pytest.mark.parametrize(
    ("late_s", "expected"), [(12, {}), (0, {"write-gap": "fail", "elections": "fail"})]
)
def test_a_member_may_unseat_the_leader_when_it_is_reconnected(named, late_s, expected):
    story = Story()
    fault, start = story.fault("partition", *named), story.now
    story.wait(19).heal(fault).wait(12.3)
    reads(story, "c-2", start, story.now, unanswered_until=start + 19 + late_s)
    assert alarms(story.freeze(2).wait(2).elect(1)) == expected


@pytest.mark.parametrize(("named", "expected"), [((0, 1), {}), ((1,), REQUESTS)])
def test_naming_the_majority_cuts_off_the_rest(named, expected):
    assert alarms(healed_late("partition", 12, 8, named=named)) == expected


@EITHER_SIDE
def test_the_side_with_a_quorum_must_go_on_serving(named):
    story = Story()
    fault, start = story.fault("partition", *named), story.now
    story.wait(19).heal(fault).wait(5)
    reads(story, "c-1", start, story.now, unanswered_until=start + 19)
    assert alarms(story) == REQUESTS


@pytest.mark.parametrize(
    ("size", "named", "expected"),
    [
        (1, (0,), []),
        (3, (0, 1, 2), []),
        (4, (0, 1), [0, 1, 2, 3]),
        (5, (0, 1), [0, 1]),
        (5, (0, 1, 2), [3, 4]),
    ],
)
def test_each_side_without_a_quorum_is_cut_off(size, named, expected):
    story = Story(size)
    fault = story.fault("partition", *named)
    found = outages_in(story.wait(5).heal(fault))
    assert [each.pod for each in found] == [story.name(index) for index in expected]


def test_a_learner_cannot_reach_a_lone_member_that_is_partitioned():
    story = Story(1)
    fault = story.fault("partition", 0)
    story.desire(size=2).wait(1).add(1).wait(10).heal(fault).wait(1).start(1)
    assert [each.pod for each in outages_in(story.wait(5))] == ["c-1"]


def test_a_new_pod_has_a_new_address_and_so_leaves_the_side_that_was_named():
    story = Story()
    fault = story.fault("partition", 0, 1)
    found = outages_in(story.wait(1).replace_pod(1).wait(5).heal(fault))
    assert "c-0" in [each.pod for each in found]


@EITHER_SIDE
def test_an_operator_must_not_stop_a_voter_while_another_is_cut_off(named):
    story = Story()
    fault = story.fault("partition", *named)
    story.wait(10).desire(rollout=True).wait(1).replace_pod(1)
    assert alarms(story.wait(5).heal(fault).wait(5)) == {"quorum-margin": "fail"}


def test_a_member_may_have_its_quorum_back_once_a_named_pod_is_replaced():
    story = Story()
    fault = story.fault("partition", 0, 1)
    deletion = story.wait(10).fault("delete_pod", 1)
    story.heal(deletion).replace_pod(1).wait(10).desire(rollout=True).wait(1)
    [taken] = taken_voters(
        history_of(Record(story.replace_pod(1).wait(5).heal(fault).finish()), "c")
    )
    assert "c-2" not in taken.remainders[0].down


@pytest.mark.parametrize(("late_s", "expected"), [(35, {}), (0, {"status": "fail"})])
@pytest.mark.parametrize("named", [(2,), (0, 1, 3, 4)])
def test_a_member_may_give_the_operator_an_old_list_until_it_is_reconnected(
    named, late_s, expected
):
    story = Story(5)
    fault, start = story.fault("partition", *named), story.now
    story.truthful = False
    story.wait(5).scale(4).wait(35).heal(fault)
    reads(story, "c-2", start, story.now + 35, unanswered_until=story.now + late_s)
    story.wait(35).truthful = True
    assert alarms(story.publish().wait(100)) == expected


EVEN_SPLITS = pytest.mark.parametrize(("size", "named"), [(2, (0,)), (2, (1,)), (4, (0, 1))])


@EVEN_SPLITS
@pytest.mark.parametrize("stopped", [0, -1])
def test_an_even_split_is_no_reason_to_replace_a_pod(size, named, stopped):
    story = Story(size)
    fault = story.fault("partition", *named)
    story.wait(10).replace_pod(stopped % size).wait(5).heal(fault).wait(5)
    assert alarms(story) == {"quorum-margin": "fail", "restarts": "fail"}


@EVEN_SPLITS
def test_an_even_split_excuses_no_replacement_and_the_terms_of_one_half(size, named):
    story = Story(size).limited(strategy=ev.Strategy(replaces_dead_after_s=5))
    fault = story.fault("partition", *named)
    found = excuses(Record(story.wait(10).heal(fault).wait(5).finish()), "c")
    assert not [each for each in found if each.allows in ("new pod", "replacement")]
    terms = sum(each.times for each in found if each.allows == "new term")
    assert terms == TERMS_PER_FAULT * size // 2


@pytest.mark.parametrize("named", [(0, 1), (2, 3)])
@pytest.mark.parametrize(("late_s", "expected"), [(15, {}), (35, REQUESTS)])
def test_either_half_of_an_even_split_may_be_reconnected_late(named, late_s, expected):
    story = Story(4)
    fault, start = story.fault("partition", *named), story.now
    story.wait(19).heal(fault).wait(late_s + 5)
    reads(story, "c-2", start, story.now, unanswered_until=start + 19 + late_s)
    assert alarms(story) == expected


@EITHER_SIDE
def test_an_operator_may_replace_the_pod_of_a_member_that_the_others_go_on_without(named):
    story = Story()
    fault = story.fault("partition", *named)
    assert alarms(story.wait(10).replace_pod(2).wait(5).heal(fault).wait(5)) == {}
