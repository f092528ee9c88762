"""An operator may wait after the calls that the harness made fail, and after no others."""

from stress.checks import Record
from stress.model.back_off import back_offs
from tests.checks.story import Story


def failing_after(*waits, kind="lose_reply", story=None):
    story = story or Story().proxied()
    for wait in waits:
        fault = story.wait(wait).api_fault(kind)
        story.call("patch", "services", "c", fault=fault.id, end=story.now).heal(fault)
    return story


def waits_until(story):
    return max(
        (round(span.end - story.now, 3) for span in back_offs(Record(story.events))), default=0
    )


def test_the_next_wait_may_be_twice_the_longest_so_far():
    assert waits_until(failing_after(0, 10, 20, 40)) == 80
    assert waits_until(failing_after(0, 10, 1)) == 20


def test_failures_that_news_brought_close_together_count_all_the_same():
    assert waits_until(failing_after(30)) == 0.005
    assert waits_until(failing_after(*[0.1] * 16)) == 163.84
    assert waits_until(failing_after(*[0.1] * 2000)) == 1000


def test_the_count_earns_no_wait_beyond_a_write_and_begins_again_with_a_new_member():
    assert waits_until(failing_after(*[0.1] * 16).wait(5).call("create", "pods", "c-3")) == 0
    story = failing_after(*[0.1] * 15).wait(0.01).add(3).wait(2)
    assert waits_until(failing_after(0, story=story)) < 5


def test_the_count_begins_again_once_the_cluster_has_settled():
    story = failing_after(0, 10).wait(30).settle()
    assert waits_until(failing_after(30, 1, story=story)) == 2


def test_the_wait_ends_when_the_cluster_settles():
    assert waits_until(failing_after(0, 10).wait(3).settle()) == 0


def test_crashes_and_the_operators_own_failures_earn_none():
    story = failing_after(0, 10, 20, kind="crash_at_write")
    story.call("create", "pods", "c-1", 409).wait(10).call("create", "pods", "c-1", 409)
    assert waits_until(story) == 0
