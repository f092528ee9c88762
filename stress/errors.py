"""The error that users read."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


class StressError(Exception):
    """Something that the user can mend. The message names the cause and the fix."""


def read_flag(flag: str, text: str, parse: Callable[[str], T]) -> T:
    """`parse` raises a ValueError that says what to write."""
    try:
        return parse(text.strip())
    except ValueError as error:
        raise StressError(f"{flag} has `{text}`: {error}") from None
