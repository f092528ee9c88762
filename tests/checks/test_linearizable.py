import sys
from dataclasses import replace

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from stress.checks import Record
from stress.checks.data.linearizable import linearizable
from stress.record.events import Desired, Load, Op
from stress.record.summary import worst


def verdict(ops, missing=0):
    events = [
        Desired(cluster="c", size=3, version="", election_timeout_ms=1000),
        Load(cluster="c", phase="start"),
        Load(t=1000, cluster="c", phase="stop", issued=len(ops) + missing),
    ]
    return worst(result.verdict for result in linearizable(Record([*events, *ops])))


def op(kind, t, end, *, key="a", outcome="ok", **fields):
    return Op(t=t, end=end, cluster="c", pod="p", kind=kind, key=key, outcome=outcome, **fields)


def put(t, value, revision, **fields):
    return op("put", t, t + 0.5, value=value, revision=revision, **fields)


def get(t, value, mod_revision, revision, **fields):
    return op(
        "get", t, t + 0.5, value=value, mod_revision=mod_revision, revision=revision, **fields
    )


def cas(t, expected, revision, swapped, **fields):
    fields |= {"value": f"cas{t}", "mod_revision": expected, "revision": revision}
    return op("cas", t, t + 0.5, swapped=swapped, **fields)


FIRST = put(0, "x", 2)
LOST_REPLY = put(1, "y", 0, outcome="unknown")
BROKEN = {
    "stale read": [FIRST, put(1, "y", 3), get(2, "x", 2, 2)],
    "stale value at a new revision": [FIRST, put(1, "y", 3), get(2, "x", 2, 3)],
    "vanished key": [FIRST, get(1, None, 0, 2)],
    "read from the future": [FIRST, get(1, "y", 3, 3), put(2, "y", 3)],
    "unknown write read before it was sent": [FIRST, get(0.1, "y", 3, 3), LOST_REPLY],
    "failed write read": [FIRST, put(1, "y", 0, outcome="failed"), get(2, "y", 3, 3)],
    "unwritten value": [FIRST, get(1, "z", 3, 3)],
    "one revision twice": [FIRST, put(0.1, "y", 2, key="b")],
    "revisions against time across keys": [put(0, "x", 3), put(1, "y", 2, key="b")],
    "two swaps from one revision": [FIRST, cas(1, 2, 3, True), cas(1.1, 2, 4, True)],
    "swap refused for nothing": [FIRST, cas(1, 2, 3, False)],
    "swap refused with no revision to spare": [FIRST, LOST_REPLY, cas(2, 2, 2, False)],
    "one unknown write used twice": [
        *(FIRST, LOST_REPLY, cas(2, 2, 3, False)),
        *(put(3, "z", 4), cas(4, 4, 5, False)),
    ],
}
SOUND = {
    "unknown write that never lands": [FIRST, LOST_REPLY, get(2, "x", 2, 2)],
    "unknown write that lands long after": [FIRST, LOST_REPLY, put(5, "z", 3), get(9, "y", 4, 4)],
    "unknown write known only by a refusal": [FIRST, LOST_REPLY, cas(2, 2, 3, False)],
    "unknown write that fits only the later of two free revisions": [
        *(FIRST, put(1, "z", 4, key="b"), put(2, "y", 0, outcome="unknown")),
        cas(3, 2, 5, False),
    ],
    "old read that overlaps the write": [FIRST, put(1, "y", 3), get(1.4, "x", 2, 2)],
    "revisions that another client took": [FIRST, get(1, "x", 2, 7), put(2, "y", 9)],
}


@pytest.mark.parametrize("name", BROKEN)
def test_an_anomaly_fails(name):
    assert not fits_some_order(BROKEN[name])
    assert verdict(BROKEN[name]) == "fail"


@pytest.mark.parametrize("name", SOUND)
def test_a_near_miss_passes(name):
    assert fits_some_order(SOUND[name])
    assert verdict(SOUND[name]) == "pass"


def test_missing_operations_excuse_only_what_they_could_explain():
    assert verdict(BROKEN["unwritten value"], missing=1) == "inconclusive"
    assert verdict(BROKEN["stale read"], missing=1) == "fail"


def test_no_writes_or_no_revisions_prove_nothing():
    assert verdict([get(0, None, 0, 1)]) == "inconclusive"
    assert verdict([put(0, "x", 0)]) == "inconclusive"


def test_running_out_of_time_is_inconclusive(monkeypatch):
    monkeypatch.setattr(sys.modules[linearizable.__module__], "TIME_BUDGET_S", -1)
    assert verdict([FIRST]) == "inconclusive"


def fits_some_order(ops):
    """Tries every order against a model store, in which other clients may take revisions."""
    ops = [o for o in ops if o.outcome == "ok" or (o.outcome == "unknown" and o.kind != "get")]
    top = max((max(o.revision, o.mod_revision) for o in ops), default=0)

    def search(left, revision, store):
        answered = [o for o in left if o.outcome == "ok"]
        if not answered:
            return True
        for o in left:
            if any(other.end < o.t for other in answered):
                continue
            rest = [other for other in left if other is not o]
            value, modified = store.get(o.key, (None, 0))
            matches = modified == o.mod_revision
            if o.outcome == "unknown":
                takes = range(revision + 1, top + 1) if o.kind == "put" or matches else ()
            elif o.kind == "put" or o.swapped:
                possible = o.revision > revision and (o.kind == "put" or matches)
                takes = [o.revision] if possible else ()
            else:
                right = (matches and value == o.value) if o.kind == "get" else not matches
                if right and o.revision >= revision and search(rest, o.revision, store):
                    return True
                continue
            if any(search(rest, taken, store | {o.key: (o.value, taken)}) for taken in takes):
                return True
        return False

    return search(ops, 0, {})


@st.composite
def histories(draw, keys, outcomes, most, expect_unseen):
    """What clients of a correct store might record."""
    ops, store, revision, known = [], {}, 1, {key: [0] for key in keys}
    for now in range(draw(st.integers(1, most))):
        kind, key = draw(st.sampled_from(["put", "get", "cas"])), draw(st.sampled_from(keys))
        outcome = draw(st.sampled_from(outcomes)) if now else "ok"
        kind = kind if now else "put"
        value, modified = store.get(key, (None, 0))
        o = op(kind, now - draw(st.integers(0, 2)), now + draw(st.integers(0, 2)), key=key)
        o.outcome, o.value = outcome, f"v{now}"
        if kind == "get":
            o.value, o.mod_revision = value, modified
        elif kind == "cas":
            o.mod_revision = draw(st.sampled_from(known[key][-2:]))
        lands = outcome == "ok" or (outcome == "unknown" and draw(st.booleans()))
        if lands and (kind == "put" or (kind == "cas" and o.mod_revision == modified)):
            revision += 1
            store[key], o.swapped = (o.value, revision), kind == "cas" and outcome == "ok"
            if outcome == "ok" or expect_unseen:
                known[key].append(revision)
        if outcome == "ok":
            o.revision = revision
        elif draw(st.booleans()):
            o.end = o.t  # given up on before it landed
        revision += draw(st.sampled_from([0, 0, 0, 1]))
        ops.append(o)
    return ops


@st.composite
def doctored(draw, history, fields):
    ops = draw(history)
    for _ in range(draw(st.integers(1, 2))):
        index = draw(st.integers(0, len(ops) - 1))
        o, other, by = ops[index], draw(st.sampled_from(ops)), draw(st.sampled_from([-2, -1, 1, 3]))
        match draw(st.sampled_from(fields)):
            case "time":
                o = replace(o, t=o.t + 2 * by, end=o.end + 2 * by)
            case "revision" if o.outcome == "ok":
                o = replace(o, revision=max(o.revision + by, 1))
            case "expected" if o.kind == "cas":
                o = replace(o, mod_revision=max(o.mod_revision + by, 0))
            case "answer" if o.kind == "get":
                o = replace(o, value=other.value, mod_revision=other.revision)
            case "answer" if o.kind == "cas" and o.outcome == "ok":
                o = replace(o, swapped=not o.swapped)
            case "outcome" if o.outcome == "unknown":
                o = replace(o, outcome="failed")
        ops[index] = o
    return ops


ANY = ["ok", "ok", "unknown", "unknown", "failed"]
EVERYTHING = ["time", "revision", "expected", "answer", "outcome"]
thoroughly = settings(max_examples=200, deadline=None, database=None)


@seed(1)
@settings(thoroughly, max_examples=100)
@given(histories("ab", ANY, most=30, expect_unseen=True))
def test_a_correct_store_never_alarms(ops):
    assert verdict(ops) == "pass"


@seed(2)
@thoroughly
@given(doctored(histories("ab", ANY, most=7, expect_unseen=True), EVERYTHING))
def test_whatever_fails_fits_no_order(ops):
    assert verdict(ops) != "fail" or not fits_some_order(ops)


@seed(3)
@thoroughly
@given(doctored(histories("ab", ["ok", "ok", "failed"], most=7, expect_unseen=False), EVERYTHING))
def test_it_agrees_with_brute_force_when_every_outcome_is_known(ops):
    assert (verdict(ops) == "fail") == (not fits_some_order(ops))


@seed(4)
@thoroughly
@given(doctored(histories("a", ANY, most=7, expect_unseen=False), ["time", "answer", "outcome"]))
def test_it_agrees_with_brute_force_on_unknown_outcomes_of_one_key(ops):
    assert (verdict(ops) == "fail") == (not fits_some_order(ops))
