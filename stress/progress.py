"""Lines on standard error that show a long step is alive."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from stress.record.redaction import redact

HEARTBEAT_S = 15


def say(message: str) -> None:
    # In one write, so that two threads' lines do not run together.
    print(f"etcd-stress: {redact(message)}\n", end="", file=sys.stderr, flush=True)


@contextmanager
def step(doing: str) -> Iterator[None]:
    started = time.monotonic()
    done = threading.Event()

    def heartbeat() -> None:
        while not done.wait(HEARTBEAT_S):
            say(f"still {doing} ({time.monotonic() - started:.0f} s)")

    say(doing)
    threading.Thread(target=heartbeat, daemon=True).start()
    try:
        yield
    finally:
        done.set()
