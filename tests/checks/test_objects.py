"""The checks of guarded writes, lists and watches, against a correct store and a lying one."""

import random
from dataclasses import replace

import pytest

from stress.checks import Record
from stress.checks.data.objects import objects_are_kept, objects_fit_one_order
from stress.checks.data.watches import watches
from stress.record.events import Begin, Desired, Listing, ObjectOp, Watched
from stress.record.summary import worst

HEAD = [
    Begin(format=1, scenario="s", started=0, cpus=2, seed=1, workload="light"),
    Desired(cluster="c", size=3, version="", election_timeout_ms=1000),
]


def verdicts(events):
    record = Record([*HEAD, *events])
    results = objects_fit_one_order(record, "c"), objects_are_kept(record, "c"), watches(record)
    return tuple(worst(each.verdict for each in found) for found in results)


def history(seed, lost_replies):
    """Of a correct store. A write whose reply was lost lands at once, much later, or never."""
    rng, store, known, log, late, events = random.Random(seed), {}, {}, [], [], []
    revision = 1

    def listed(t, final=False):
        events.append(
            Listing(
                t=t, end=t + 0.1, cluster="c", revision=revision, objects=dict(store), final=final
            )
        )

    def land(op):
        nonlocal revision
        if store.get(op.key, (0,))[0] != op.expected:
            return False
        revision += 1
        store.pop(op.key, None)
        store.update({op.key: (revision, op.value)} if op.value else {})
        log.append((revision, op.key, op.value))
        return True

    def deliver(t, relisted=False):
        after = log[0][0] - 1 if log else revision
        events.append(
            Watched(t=t, cluster="c", pod="p", after=after, relisted=relisted, changes=log[:])
        )
        log.clear()

    listed(0)
    deliver(0.2, relisted=True)
    for t in range(1, 80):
        key = rng.choice("abc")
        expected = rng.choice(known.get(key, [0])[-2:])
        kind = rng.choice(["get", "update", "update", "delete"] if expected else ["get", "create"])
        op = ObjectOp(
            t=t - rng.random() * lost_replies,
            end=t + 0.1,
            cluster="c",
            pod="p",
            kind=kind,
            key=key,
            outcome="ok",
            expected=expected,
        )
        op.value = f"v{t}" if kind in ("create", "update") else None
        events.append(op)
        if late and rng.random() < 0.3:
            land(late.pop(rng.randrange(len(late))))
        if lost_replies and rng.random() < 0.3:
            op.outcome = "unknown"
            if kind != "get":
                late.append(op) if rng.random() < 0.5 else land(op)
            continue
        op.done = kind != "get" and land(op)
        op.revision, op.found = revision, None if op.done else store.get(key)
        known.setdefault(key, []).append(store.get(key, (0,))[0])
        revision += rng.random() < 0.3  # another client's
        if rng.random() < 0.2:
            deliver(t + 0.2)
        if lost_replies and rng.random() < 0.05:  # as after a compaction
            log.clear()
            listed(t + 0.3)
            deliver(t + 0.5, relisted=True)
    listed(100, final=True)
    deliver(101)
    return events


@pytest.mark.parametrize("lost_replies", [False, True])
def test_a_correct_store_never_alarms(lost_replies):
    assert {verdicts(history(seed, lost_replies)) for seed in range(300)} == {("pass",) * 3}


@pytest.mark.parametrize("seed", range(20))
def test_any_change_that_the_watch_drops_repeats_or_alters_is_found(seed):
    events = history(seed, lost_replies=False)
    connections = [each for each in events if isinstance(each, Watched) and each.changes]
    for connection in connections[:-1]:
        whole = connection.changes
        for index, (revision, key, _) in enumerate(whole):
            before, after = whole[:index], whole[index + 1 :]
            for middle in ([], [whole[index]] * 2, [(revision, key, "other")]):
                connection.changes = [*before, *middle, *after]
                assert verdicts(events) == ("pass", "pass", "fail")
        connection.changes = whole


@pytest.mark.parametrize("seed", range(20))
def test_any_read_of_an_older_state_is_found(seed):
    events, earlier = history(seed, lost_replies=False), {}
    for op in (each for each in events if isinstance(each, ObjectOp)):
        if op.done:
            earlier.setdefault(op.key, {None}).add(op.value and (op.revision, op.value))
            continue
        true = op.found
        for older in earlier.get(op.key, set()) - {true}:
            op.found = older
            assert verdicts(events)[0] == "fail"
        op.found = true


def write(t, kind, expected, revision, **fields):
    value = None if kind == "delete" else f"v{t}"
    fields = {"outcome": "ok", "done": bool(revision), "value": value, **fields}
    return ObjectOp(
        t=t,
        end=t + 0.1,
        cluster="c",
        pod="p",
        kind=kind,
        key="a",
        expected=expected,
        revision=revision,
        **fields,
    )


def get(t, revision, found):
    return write(t, "get", 0, revision, done=False, value=None, found=found)


MADE = write(1, "create", 0, 2)
MAYBE_DELETED = write(2, "delete", 2, 0, outcome="unknown")
BROKEN = {
    "two writes on one guard": [MADE, write(2, "update", 2, 3), write(2.05, "update", 2, 4)],
    "a create over a live key": [MADE, write(2, "create", 0, 3)],
    "a refusal with no cause": [MADE, write(2, "update", 2, 2, done=False, found=(2, "v1"))],
    "a read from before an answer": [MADE, get(2, 1, None)],
    "a key that returns": [MADE, MAYBE_DELETED, get(3, 3, None), get(4, 3, (2, "v1"))],
    "a failed write that lands": [write(1, "create", 0, 0, outcome="failed"), get(2, 2, (2, "v1"))],
}


@pytest.mark.parametrize("name", BROKEN)
def test_an_anomaly_fails(name):
    final = Listing(t=9, end=9, cluster="c", revision=9, objects={}, final=True)
    assert verdicts([*BROKEN[name], final])[0] == "fail"


def test_the_watch_may_not_skip_a_write_of_which_no_client_heard():
    unheard = replace(MAYBE_DELETED, t=1.5)
    events = [
        Listing(t=0, end=0, cluster="c", revision=1, objects={}),
        *(MADE, unheard, write(3, "create", 0, 4)),
        Listing(t=9, end=9, cluster="c", revision=4, objects={"a": (4, "v3")}, final=True),
    ]
    changes = [(2, "a", "v1"), (3, "a", None), (4, "a", "v3")]
    for given, verdict in (
        (changes, "pass"),
        (changes[::2], "fail"),
        (changes[:2], "inconclusive"),
    ):
        watched = Watched(t=9, cluster="c", pod="p", after=1, relisted=True, changes=given)
        assert verdicts([*events, watched]) == ("pass", "pass", verdict)


def test_with_no_final_list_and_no_change_nothing_is_proven():
    assert verdicts([MADE])[1:] == ("inconclusive", "inconclusive")
