"""What is within its bound each time, but not in sum or in rate."""

from dataclasses import replace

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from stress.checks.totals import worst_stretch
from stress.record import events as ev
from tests.checks.story import Story, alarms, only, results

REQUESTS = {"requests": "fail"}


@seed(1)
@settings(max_examples=200, database=None, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 30), st.integers(1, 9)), max_size=8), st.integers(0, 12))
def test_the_worst_stretch_is_that_of_a_search_through_all(pauses_and_lengths, spare):
    items, t = [], 0
    for pause, length in pauses_and_lengths:
        items.append((t + pause, t := t + pause + length, length))
    excesses = [
        sum(amount for *_, amount in items[a : b + 1]) - spare - (items[b][1] - items[a][0]) / 4
        for a in range(len(items))
        for b in range(a, len(items))
    ]
    found = worst_stretch(items, spare, 0.25)
    assert (found[1] if found else 0) == max([0, *excesses])


def again(story, times, harm):
    for _ in range(times):
        harm(story)
    return story


def gap(story, apart=1.2):
    story.freeze(0.9).wait(apart)


def silence(story):
    story.down(2).wait(6).up(2).wait(3)


def unreadiness(story):
    story.change_pod(2, ready=False).wait(6).change_pod(2, ready=True).wait(3)


def transfer(story):
    story.elect((story.leader + 1) % 3).wait(3)


def lie(story):
    story.emit(replace(story.claim, member_count=9)).wait(10).publish().wait(2)


def no_budget(story):
    story.emit(ev.Budget(cluster="c", keeps=None)).wait(2.5).publish().wait(1)


HARMS = [
    (gap, "write-gap", {"gap_share": 1}),
    (silence, "voters-answer", {"silence_share": 1}),
    (unreadiness, "voters-ready", {"unready_share": 1}),
    (transfer, "elections", {"terms_per_minute": 30}),
    (lie, "status", {"wrong_status_share": 1}),
    (no_budget, "disruption-budget", {"weak_budget_share": 1}),
]


@pytest.mark.parametrize(("harm", "check", "limits"), HARMS, ids=[each[1] for each in HARMS])
def test_what_passes_once_fails_again_and_again_unless_the_target_allows_it(harm, check, limits):
    assert alarms(again(Story(), 1, harm)) == {}
    assert alarms(again(Story(), 5, harm)) == {check: "fail"}
    assert alarms(again(Story(), 5, harm).wait(200)) == {check: "fail"}
    assert alarms(again(Story().limited(**limits), 5, harm)) == {}
    assert alarms(again(Story().stall(100), 5, harm)) == {check: "inconclusive"}


def test_rare_occurrences_do_not_add_up():
    assert alarms(again(Story(), 8, lambda story: gap(story, apart=15))) == {}


@pytest.mark.parametrize(
    ("harm", "check"),
    [
        (lambda story: story.down(2).wait(6).up(2), "voters-answer"),
        (
            lambda story: story.change_pod(2, ready=False).wait(6).change_pod(2, ready=True),
            "voters-ready",
        ),
        (
            lambda story: story.emit(ev.Budget(cluster="c", keeps=None)).wait(-1),
            "disruption-budget",
        ),
        (lambda story: story.emit(replace(story.claim, member_count=9)), "status"),
        (lambda story: story.freeze(0.95).wait(1).freeze(0.95).wait(-1), "write-gap"),
    ],
)
def test_a_short_scenario_does_not_escape(harm, check):
    assert alarms(harm(Story(idle_s=0))) == {check: "fail"}


def test_no_ready_voter_at_all_has_a_shorter_bound():
    story = Story()
    for ready, seconds in ((False, 7), (True, 30)):
        again(story, 1, lambda s, ready=ready: [s.change_pod(i, ready=ready) for i in range(3)])
        story.wait(seconds)
    assert alarms(story) == {"voters-ready": "fail"}


def test_transfers_by_the_harness_or_for_work_are_not_counted():
    assert alarms(again(Story(), 9, lambda s: s.transfer((s.leader + 1) % 3).wait(1))) == {}
    story = Story(7).desire(rollout=True)
    for index in range(7):
        story.elect((index + 1) % 7).replace_pod(index)
    assert alarms(story) == {}


@pytest.mark.parametrize(("times", "expected"), [(3, {}), (8, {"restarts": "fail"})])
def test_a_fault_does_not_excuse_any_number_of_new_pods(times, expected):
    story = Story()
    fault = story.fault("hold_down", 2)
    again(story, times, lambda s: s.delete_pod(2).new_pod(2).wait(1))
    assert alarms(story.heal(fault).up(2).change_pod(2, ready=True)) == expected


def spoiled(story, *, between=(17, 29), one_in=2, **changes):
    """Every so many of the writes fail, or change as given."""
    events = story.finish()
    [contents] = only(events, ev.Contents)
    for op in only(events, ev.Op)[::one_in]:
        if between[0] <= op.t < between[1]:
            del contents.values[op.key]
            for name, value in ({"outcome": "failed"} | changes).items():
                setattr(op, name, value)
    return events


@pytest.mark.parametrize("outcome", ["failed", "unknown"])
@pytest.mark.parametrize(("one_in", "expected"), [(2, REQUESTS), (10, REQUESTS), (100, {})])
def test_writes_may_not_keep_failing_though_the_gaps_are_short(outcome, one_in, expected):
    assert alarms(spoiled(Story().wait(120), one_in=one_in, outcome=outcome)) == expected


def test_a_swap_that_misses_has_not_failed():
    assert (
        results(spoiled(Story().wait(20), outcome="ok", kind="cas"))["requests"].verdict == "pass"
    )


@pytest.mark.parametrize(
    ("kind", "victim", "sent_to", "expected"),
    [
        ("slow_disk", 0, "c-1", {}),
        ("slow_disk", 2, "c-2", {}),
        ("slow_disk", 2, "c-0", REQUESTS),
        ("partition", 2, "c-2", {}),
        ("partition", 2, "c-0", REQUESTS),
    ],
)
def test_a_fault_excuses_only_the_requests_that_it_bears_on(kind, victim, sent_to, expected):
    story = Story()
    fault = story.fault(kind, victim)
    assert alarms(spoiled(story.wait(12).heal(fault), pod=sent_to)) == expected


@pytest.mark.parametrize(("seconds", "verdict"), [(12, "inconclusive"), (0.5, "fail")])
def test_failed_writes_in_a_stall_are_inconclusive(seconds, verdict):
    assert alarms(spoiled(Story().stall(seconds).wait(20))) == {"requests": verdict}


@pytest.mark.parametrize(("outcome", "takes"), [("failed", 0.01), ("ok", 0.8)])
def test_one_member_cannot_hide_among_the_others(outcome, takes):
    events = Story().wait(30).finish()

    def read(t, pod, outcome="ok", takes=0.01):
        return ev.Op(t=t, end=t + takes, cluster="c", pod=pod, kind="get", key="k", outcome=outcome)

    events += [read(3 + tick / 10, "c-1") for tick in range(400)]
    events += [read(t, "c-2", outcome, takes) for t in range(5, 45, 10)]
    assert "4 of 4 reads on c-2" in results(events)["requests"].detail


@pytest.mark.parametrize(
    ("apart", "reads", "outcome", "verdict"),
    [
        (0.05, 12, "ok", "pass"),
        (0.05, 40, "ok", "fail"),
        (1, 12, "ok", "fail"),
        (0.05, 12, "failed", "fail"),
    ],
)
def test_one_delay_is_one_mishap_however_many_reads_it_holds_up(apart, reads, outcome, verdict):
    def read(t, takes, outcome):
        return ev.Op(
            t=t, end=t + takes, cluster="c", pod="c-1", kind="get", key="k", outcome=outcome
        )

    events = Story().wait(60).finish()
    events += [read(20 + number * apart, 0.8, outcome) for number in range(reads)]
    events += [read(40 + number / 10, 0.01, "ok") for number in range(100)]
    assert results(events)["requests"].verdict == verdict


@pytest.mark.parametrize(
    ("timeout_ms", "takes", "expected"),
    [(2500, 0.6, {}), (2500, 1.3, REQUESTS), (1000, 0.6, REQUESTS), (500, 0.4, {})],
)
def test_a_request_may_wait_longer_where_heartbeats_are_further_apart(timeout_ms, takes, expected):
    events = Story(timeout_ms=timeout_ms).wait(30).finish()
    events += [
        ev.Op(t=t, end=t + takes, cluster="c", pod="c-1", kind="get", key="k", outcome="ok")
        for t in range(5, 45, 2)
    ]
    assert alarms(events).get("requests") == expected.get("requests")
