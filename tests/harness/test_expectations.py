from types import SimpleNamespace

import pytest

from stress.checks import Record
from stress.record.events import Stall
from stress.scenario import Scenario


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
    record = Record(Stall(t=t, end=t + 0.25, source="host") for t in (2, 5))
    marks = []
    context = SimpleNamespace(link=SimpleNamespace(mark=marks.append))
    scenario = SimpleNamespace(context=context, record=lambda: record)
    Scenario.expect(scenario, "quick", False, "it was slow", **timing)
    assert [mark.verdict for mark in marks] == [verdict]
