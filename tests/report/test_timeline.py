from stress.checks import Record
from stress.report.timeline import MOST_CALLS_ALIKE, timeline
from tests.checks.story import Story


def drawn(story):
    return timeline(Record(story.finish()), [])


def test_only_a_successful_renewal_of_the_lease_is_left_out():
    calls = drawn(Story().proxied().call("update", "leases", "l", 0, outside=True))["calls"]
    assert calls["written"]["t"] == []
    assert calls["failed"]["detail"]["texts"] == ["update leases l: no answer"]
    assert drawn(Story())["calls"] is None


def test_a_hot_loop_is_bounded_and_hides_no_other_call():
    story = Story().proxied()
    for number in range(10_000):
        story.call("create", "events", f"e{number}").wait(0.001)
        if number == 5000:
            story.call("delete", "services", "lone")
    written = drawn(story)["calls"]["written"]
    assert len(written["t"]) <= MOST_CALLS_ALIKE + 2
    assert len(written["t"]) + sum(written["more"]) == 10_001
    assert "delete services lone: 200" in written["detail"]["texts"]


def test_an_operator_that_is_kept_down_is_not_drawn_as_a_crash():
    story = Story().proxied()
    story.heal(story.api_fault("operator_down")).heal(story.api_fault("crash_at_write"))
    assert [fault["style"] for fault in drawn(story)["faults"]] == ["fault", "crash"]
