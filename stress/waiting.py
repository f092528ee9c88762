"""Polling with a deadline."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def poll(probe: Callable[[], T | None], timeout_s: float, every_s: float = 0.1) -> T | None:
    """Return the first true value that `probe` gives, or None when the time is up."""
    deadline = time.monotonic() + timeout_s
    while True:
        if found := probe():
            return found
        if time.monotonic() >= deadline:
            return None
        time.sleep(every_s)
