"""The parser of terms, on generated chains, on damaged ones, and at its limits."""

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from failpoints import FailpointError
from failpoints.terms import MAX_TERMS_LENGTH, Action, Chance, Term, Times, Value, parse_terms

SEED = 22381
repeatable = settings(max_examples=200, deadline=None, database=None)

modes = st.lists(
    st.builds(Times, st.integers(0, 2**63 - 1))
    | st.integers(0, 10_000).map(lambda hundredths: Chance(hundredths / 100)),
    max_size=3,
).map(tuple)
values = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**63), 2**63 - 1),
    st.text("ab é->()*%;=`1", max_size=12),
)
sleeps = st.builds(
    lambda modes, milliseconds: Term(modes, Action.SLEEP, milliseconds, milliseconds / 1000),
    modes,
    st.integers(0, 10**9),
)
other_actions = st.sampled_from([action for action in Action if action is not Action.SLEEP])
chains = st.lists(sleeps | st.builds(Term, modes, other_actions, values), min_size=1, max_size=4)


def spell_argument(value: Value | None) -> str:
    if value is None:
        return ""
    return f'("{value}")' if isinstance(value, str) else f"({str(value).lower()})"


def spell_mode(mode: Times | Chance) -> str:
    return f"{mode.limit}*" if isinstance(mode, Times) else f"{mode.percent}%"


def spell(chain: list[Term]) -> str:
    return "->".join(
        "".join(map(spell_mode, term.modes)) + term.action + spell_argument(term.value)
        for term in chain
    )


@seed(SEED)
@repeatable
@given(chains)
def test_a_chain_survives_being_written_and_parsed(chain: list[Term]) -> None:
    assert repr(list(parse_terms(spell(chain)))) == repr(chain)  # repr tells 1 from True


@seed(SEED)
@repeatable
@given(chains, st.integers(0, 500), st.integers(0, 3), st.text('0.*%()->"\\\n\0x٣', max_size=2))
def test_damaged_terms_are_refused_or_still_make_sense(
    chain: list[Term], position: int, removed: int, inserted: str
) -> None:
    text = spell(chain)
    position %= len(text)
    damaged = text[:position] + inserted + text[position + removed :]
    try:
        parsed = parse_terms(damaged)
    except FailpointError:
        assert damaged != text
    else:
        assert parse_terms(spell(list(parsed))) == parsed


@pytest.mark.parametrize(
    ("duration", "seconds"),
    [
        ("0", 0),
        ("1h2m3s", 3723),
        ("1m5ms", 60.005),
        ("+.5s", 0.5),
        ("-3s", 0),
        ("7us3µs500ns", 10.5e-6),
        ("8760h", 365 * 86400),
    ],
)
def test_durations(duration: str, seconds: float) -> None:
    (term,) = parse_terms(f'sleep("{duration}")')
    assert term.sleep_seconds == pytest.approx(seconds)


@pytest.mark.parametrize(
    ("terms", "complaint"),
    [
        ("1*", "column 3"),
        ("off->", "column 6"),
        ("return(1", "column 7"),
        ("offoff", "expected '->'"),
        ("return(maybe)", "expected a value"),
        ("sleep", "milliseconds"),
        ("sleep(true)", "milliseconds"),
        ('sleep("10")', "milliseconds"),
        ('sleep("1d")', "milliseconds"),
        ('sleep("8760h1s")', "365 days"),
        (f"{2**63}*off", "64 bits"),
        ('return("a\nb")', "not printable"),
    ],
)
def test_a_refusal_says_why(terms: str, complaint: str) -> None:
    with pytest.raises(FailpointError, match=complaint):
        parse_terms(terms)


def test_the_length_limit() -> None:
    value = "x" * (MAX_TERMS_LENGTH - len('return("")'))
    assert parse_terms(f'return("{value}")')[0].value == value
    with pytest.raises(FailpointError, match="longer than 4096"):
        parse_terms(f'return("{value}x")')
