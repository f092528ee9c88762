"""How a scenario names the operator's calls."""

import random

import pytest

from stress.errors import StressError
from stress.observer.protocol import Call
from stress.record.events import WRITE_VERBS
from stress.scenario.api_calls import parse_calls, parse_writes


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("write", True),
        ("any * etcd-*", True),
        ("  Update  Pods/Status etcd-3 ", True),
        ("update */status", True),
        ("update pods", False),
        ("update * etcd-30", False),
        ("read", False),
    ],
)
def test_what_a_text_matches(text, matches):
    call = Call(verb="update", kind="pods/status", name="etcd-3")
    assert parse_calls(text).matches(call) == matches


@pytest.mark.parametrize("text", ["", None, 3, "pods", "creat pods", "create pods a b"])
def test_a_text_that_names_no_calls_is_quoted(text):
    with pytest.raises(StressError, match=f"^{text!r} names no calls"):
        parse_calls(text)


def test_any_text_names_writes_or_is_refused():
    rng, accepted = random.Random(1), set()
    words = [*WRITE_VERBS, "write", "any", "read", "watch", "pods", "*", "[", "é", "\n"]
    for _ in range(1000):
        try:
            calls = parse_writes(" ".join(rng.choices(words, k=rng.randrange(5))))
        except StressError:
            continue
        accepted.update(calls.verbs)
        assert not calls.matches(Call(verb="get", kind="pods"))
    assert accepted == set(WRITE_VERBS)
