"""Reads the numbers that a command's own flags take."""

import math
from functools import partial

from stress.errors import StressError, read_flag
from stress.quantity import whole_number

MOST_MINUTES = 7 * 24 * 60


def read_minutes(flag: str, text: str | None, default: float) -> float:
    try:
        minutes = default if text is None else float(text)
    except ValueError:
        minutes = math.nan
    if not 0 <= minutes <= MOST_MINUTES:
        raise StressError(f"{flag} is `{text}`: write a number from 0 to {MOST_MINUTES}, like 2.5")
    return minutes


def read_whole(flag: str, text: str | None, least: int, most: int) -> int | None:
    parse = partial(whole_number, least=least, most=most)
    return None if text is None else read_flag(flag, text, parse)
