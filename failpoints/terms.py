"""The terms language: `2*off->50.0%sleep("1s")` becomes a chain of `Term`."""

import re
from dataclasses import dataclass
from enum import StrEnum

from failpoints.errors import FailpointError

MAX_TERMS_LENGTH = 4096
MAX_SLEEP_SECONDS = 365 * 24 * 3600

Value = bool | int | str


class Action(StrEnum):
    OFF = "off"
    RETURN = "return"
    SLEEP = "sleep"
    PANIC = "panic"
    BREAK = "break"
    PRINT = "print"


@dataclass(frozen=True)
class Times:
    """The mode `3*`: lets that many hits through."""

    limit: int


@dataclass(frozen=True)
class Chance:
    """The mode `50.0%`: lets that share of hits through."""

    percent: float


@dataclass(frozen=True)
class Term:
    modes: tuple[Times | Chance, ...]
    action: Action
    value: Value | None = None
    sleep_seconds: float = 0.0


_MODE = re.compile(r"(?P<times>[0-9]+)\*|(?P<percent>[0-9]+\.[0-9]*)%")
_ACTION = re.compile("|".join(Action))
# No escapes, plus signs or leading zeros: gofail misjudges where such a value ends.
_ARGUMENT = re.compile(r'\((0|-?[1-9][0-9]*|true|false|"[^"\\]*"|`[^`]*`|)\)')

_UNIT_SECONDS = {
    "ns": 1e-9,
    "us": 1e-6,
    "\N{MICRO SIGN}s": 1e-6,
    "\N{GREEK SMALL LETTER MU}s": 1e-6,
    "ms": 1e-3,
    "s": 1.0,
    "m": 60.0,
    "h": 3600.0,
}
_DURATION_PART = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_UNIT_SECONDS)})")
_DURATION = re.compile(rf"[-+]?(?:0|(?:{_DURATION_PART.pattern})+)")


def parse_terms(text: str) -> tuple[Term, ...]:
    """The chain that `text` describes, or a `FailpointError` that says where it goes wrong."""
    if len(text) > MAX_TERMS_LENGTH:
        raise FailpointError(f"terms are longer than {MAX_TERMS_LENGTH} characters")
    if not text.isprintable():  # a line break would corrupt the listing of sites
        raise FailpointError(f"bad terms {text!r}: a character is not printable")
    chain = []
    position = 0
    while True:
        term, position = _parse_term(text, position)
        chain.append(term)
        if position == len(text):
            return tuple(chain)
        if not text.startswith("->", position):
            raise _expected("'->' or the end", text, position)
        position += len("->")


def _parse_term(text: str, position: int) -> tuple[Term, int]:
    modes: list[Times | Chance] = []
    while mode := _MODE.match(text, position):
        times = mode["times"]
        modes.append(Times(_int64(times)) if times else Chance(float(mode["percent"])))
        position = mode.end()

    word = _ACTION.match(text, position)
    if not word:
        raise _expected(f"a mode (3*, 50.0%) or an action ({', '.join(Action)})", text, position)
    action, position = Action(word[0]), word.end()

    value = None
    if text.startswith("(", position):
        argument = _ARGUMENT.match(text, position)
        if not argument:
            raise _expected('a value such as (7), (true) or ("no escapes")', text, position)
        value, position = _value(argument[1]), argument.end()

    seconds = _sleep_seconds(value) if action is Action.SLEEP else 0.0
    return Term(tuple(modes), action, value, seconds), position


def _value(literal: str) -> Value | None:
    if not literal:
        return None
    if literal in ("true", "false"):
        return literal == "true"
    if literal[0] in '"`':
        return literal[1:-1]
    return _int64(literal)


def _int64(digits: str) -> int:
    number = int(digits)
    if not -(2**63) <= number < 2**63:
        raise FailpointError(f"{digits} does not fit in 64 bits")
    return number


def _sleep_seconds(value: Value | None) -> float:
    if isinstance(value, str) and _DURATION.fullmatch(value):
        parts = _DURATION_PART.findall(value)
        length = sum(float(amount) * _UNIT_SECONDS[unit] for amount, unit in parts)
        seconds = -length if value.startswith("-") else length
    elif isinstance(value, int) and not isinstance(value, bool):
        seconds = value / 1000
    else:
        raise FailpointError(f'sleep takes milliseconds or a duration like "1m30s", not {value!r}')
    if seconds > MAX_SLEEP_SECONDS:
        raise FailpointError(f"sleep({value!r}) is longer than 365 days")
    return max(seconds, 0.0)


def _expected(what: str, text: str, position: int) -> FailpointError:
    return FailpointError(f"bad terms {text!r}: expected {what} at column {position + 1}")
