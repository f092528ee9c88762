"""Deadlines, and a scenario's own checks that rest on time."""

import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from stress.checks import Record, judge
from stress.record.events import Stall
from stress.scenario import Scenario
from stress.scenario.deadline import Deadline
from stress.scenario.journal import Stopped


@pytest.mark.parametrize(
    ("timing", "verdict"),
    [
        ({}, "fail"),
        ({"timed_since": 1}, "inconclusive"),
        ({"timed_since": 9}, "fail"),
        ({"timed_since": 1, "excess_s": 0.4}, "inconclusive"),
        ({"timed_since": 1, "excess_s": 100}, "fail"),
    ],
)
def test_stalls_excuse_a_timed_expectation_only_if_they_cover_its_miss(timing, verdict):
    events = [Stall(t=t, end=t + 0.25, source="host") for t in (2, 5)]
    link = SimpleNamespace(mark=lambda event: events.append(replace(event, t=10)))
    scenario = SimpleNamespace(context=SimpleNamespace(link=link), now=lambda: 10)
    Scenario.expect(scenario, "quick", False, "it was slow", **timing)
    assert judge(Record(events))[-1].verdict == verdict


@pytest.mark.parametrize(
    ("stalled_s", "waited_s", "verdict"),
    [(0, 61, "fail"), (20, 81, "fail"), (500, 120, "inconclusive")],
)
def test_a_deadline_waits_out_what_the_machine_took(monkeypatch, stalled_s, waited_s, verdict):
    clock = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(time, "sleep", lambda seconds: clock.__setitem__(0, clock[0] + seconds))
    events = [Stall(t=10, end=10 + stalled_s, source="host")]
    link = SimpleNamespace(
        now=lambda: clock[0],
        mark=lambda event: events.append(replace(event, t=clock[0])),
        require_open=lambda: None,
    )
    deadline = Deadline(SimpleNamespace(link=link, record=lambda: Record(events)), 60)
    assert deadline.poll(lambda: None, every_s=1) is None
    with pytest.raises(Stopped):
        deadline.fail("progress", "it never came")
    assert (clock[0], judge(Record(events))[-1].verdict) == (waited_s, verdict)
