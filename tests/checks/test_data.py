from dataclasses import replace

import pytest

from stress.checks import Record, measure
from stress.record import events as ev
from tests.checks.story import Story, alarms, only, results


@pytest.fixture
def events():
    return Story().freeze(0.5).finish()


@pytest.fixture
def contents(events):
    return only(events, ev.Contents)[0]


def unknown_put(events):
    return next(op for op in only(events, ev.Op) if op.outcome == "unknown")


def test_a_lost_write_fails_whatever_else_went_wrong(events, contents):
    del contents.values["once/7"]
    events.remove(only(events, ev.End)[0])
    events.remove(only(events, ev.Op)[0])
    events.append(ev.Stall(t=0, end=99, source="host"))
    result = results(events)["durability"]
    assert result.verdict == "fail"
    assert "once/7" in result.detail
    assert measure(Record(events))["lost_writes"] == 1


@pytest.mark.parametrize("key", ["once/7", "once/never"])
def test_a_value_that_nothing_wrote_fails(events, contents, key):
    contents.values[key] = "other"
    assert alarms(events) == {"durability": "fail"}


def test_a_write_of_unknown_outcome_may_land_and_a_failed_one_may_not(events, contents):
    op = unknown_put(events)
    contents.values[op.key] = op.value
    assert alarms(events) == {}
    op.outcome = "failed"
    assert alarms(events) == {"durability": "fail"}


@pytest.mark.parametrize(("kept", "expected"), [(0, {"durability": "fail"}), (1, {}), (2, {})])
def test_a_shared_key_holds_its_last_write_or_an_unknown_one(events, contents, kept, expected):
    writes = [*only(events, ev.Op)[:2], unknown_put(events)]
    for op in writes:
        contents.values.pop(op.key, None)
        op.key = "shared/0"
    contents.values["shared/0"] = writes[kept].value
    assert alarms(events) == expected


def test_pages_add_up_and_an_unfinished_read_loses_nothing(events, contents):
    rest = replace(contents, values={"once/7": contents.values.pop("once/7")})
    contents.last = False
    assert alarms(events) == {"evidence": "inconclusive", "durability": "inconclusive"}
    assert measure(Record(events))["lost_writes"] is None
    assert alarms([*events, rest]) == {}


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({"hash": 8}, "fail"),
        ({"hash": 8, "revision": 1}, "inconclusive"),
        ({"hash": 8, "compact_revision": 5}, "inconclusive"),
        ({"hash": None, "error": "timed out"}, "inconclusive"),
    ],
)
def test_hashes_are_compared_only_where_they_can_be(events, change, verdict):
    one = only(events, ev.Hash)[0]
    events[events.index(one)] = replace(one, **change)
    assert alarms(events) == {"hashes": verdict}


@pytest.mark.parametrize(("ahead", "expected"), [(-1, {"hashes": "inconclusive"}), (5, {})])
def test_hashes_must_cover_the_final_read(events, ahead, expected):
    for each in only(events, ev.Hash):
        each.revision += ahead
    assert alarms(events) == expected


def test_learner_left_at_the_end_fails_convergence_and_owes_no_hash():
    events = Story().desire(size=4).wait(0.1).add(3).finish()
    only(events, ev.Hash)[-1].hash = None
    found = alarms(events)
    assert found["converged"] == "fail"
    assert "hashes" not in found
