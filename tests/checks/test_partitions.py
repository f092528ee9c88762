"""A partition goes on until TCP sends again, and cuts off whichever side has no quorum."""

import pytest

from stress.checks import Record
from stress.model.outages import outages
from stress.record import events as ev
from tests.checks.story import Story, results

REQUESTS = {"requests"}


def failures(story):
    return {name for name, result in results(story).items() if result.verdict == "fail"}


def reads(story, pod, since, until, *, unanswered_until=0.0):
    """Four a second. One that would wait for over 5 s fails."""
    for tick in range(int(since * 4), int(until * 4)):
        t = tick / 4
        end = max(t, unanswered_until) + 0.01
        outcome = "ok" if end - t <= 5 else "failed"
        story.events.append(
            ev.Op(
                t=t, end=min(end, t + 5), cluster="c", pod=pod, kind="get", key="k", outcome=outcome
            )
        )


def healed_late(kind, seconds, late_s, *, named=(2,), pod="c-2"):
    story = Story()
    fault, start = story.fault(kind, *named), story.now
    story.wait(seconds).heal(fault).wait(late_s + 5)
    reads(story, pod, start, story.now, unanswered_until=start + seconds + late_s)
    return story


@pytest.mark.parametrize(
    ("kind", "seconds", "late_s", "expected"),
    [
        ("partition", 19, 8, set()),
        ("partition", 19, 19, set()),
        ("partition", 19, 35, REQUESTS),
        ("partition", 2, 19, REQUESTS),
        ("partition", 200, 135, REQUESTS),
        ("pause", 19, 19, REQUESTS),  # its kernel went on answering
    ],
)
def test_a_member_may_stay_cut_off_for_as_long_again(kind, seconds, late_s, expected):
    assert failures(healed_late(kind, seconds, late_s)) == expected


def test_a_member_that_has_served_again_is_back():
    story = healed_late("partition", 19, 0)
    reads(story, "c-2", story.now + 1, story.now + 10, unanswered_until=story.now + 10)
    assert failures(story.wait(10)) == REQUESTS


def test_a_member_that_nobody_asked_is_back_at_the_heal():
    story = Story()
    fault = story.fault("partition", 2)
    story.wait(19).heal(fault)
    reads(story, "c-2", story.now + 10, story.now + 11)
    [outage] = outages(Record(story.wait(12).finish()), "c")
    assert outage.span.end == 36


@pytest.mark.parametrize(("late_s", "expected"), [(15, set()), (0, {"write-gap"})])
def test_a_second_fault_denies_quorum_until_the_member_is_reconnected(late_s, expected):
    story = Story()
    fault, start = story.fault("partition", 2), story.now
    story.wait(19).heal(fault).wait(7)
    reads(story, "c-2", start, story.now, unanswered_until=start + 19 + late_s)
    pause = story.fault("pause", 1)
    assert failures(story.freeze(4).down(1).wait(4).heal(pause).up(1).wait(5)) == expected


@pytest.mark.parametrize(("late_s", "expected"), [(12, set()), (0, {"write-gap", "elections"})])
def test_a_member_may_unseat_the_leader_when_it_is_reconnected(late_s, expected):
    story = Story()
    fault, start = story.fault("partition", 2), story.now
    story.wait(19).heal(fault).wait(12.3)
    reads(story, "c-2", start, story.now, unanswered_until=start + 19 + late_s)
    assert failures(story.freeze(2).wait(2).elect(1)) == expected


@pytest.mark.parametrize(("named", "expected"), [((0, 1), set()), ((1,), REQUESTS)])
def test_naming_the_majority_cuts_off_the_rest(named, expected):
    assert failures(healed_late("partition", 12, 8, named=named)) == expected
