"""Deadlines, and a scenario's own checks that rest on time."""

import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from stress.checks import Record, judge
from stress.record.events import Fault, Stall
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


@pytest.mark.parametrize(
    ("kind", "phases", "waited_s"),
    [
        ("refuse_calls", {"begin": 10, "end": 30}, 81),
        ("operator_down", {"begin": -50, "end": 10}, 71),
        ("operator_down", {"begin": 10, "end": 110}, 161),
        ("hold_watches", {"begin": -50, "end": -1}, 61),
        ("hold_watches", {"begin": 10, "refused": 30}, 61),
        ("hold_watches", {"begin": 10}, 120),
        ("delete_pod", {"begin": 10, "end": 30}, 61),
    ],
)
def test_a_deadline_waits_out_faults_in_the_operators_calls(monkeypatch, kind, phases, waited_s):
    clock = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(time, "sleep", lambda seconds: clock.__setitem__(0, clock[0] + seconds))
    events = [Fault(t=t, id=1, kind=kind, phase=phase) for phase, t in phases.items()]

    def record():
        now = Stall(t=clock[0], end=clock[0], source="host")  # so that the record lasts till now
        return Record([*(event for event in events if event.t <= clock[0]), now])

    link = SimpleNamespace(now=lambda: clock[0], require_open=lambda: None)
    deadline = Deadline(SimpleNamespace(link=link, record=record), 60)
    assert deadline.poll(lambda: None, every_s=1) is None
    assert clock[0] == waited_s
    assert 0 < deadline.timing().excess_s <= 1
