"""Who runs beside whom, across the processes of one run.

Each scenario takes a numbered ticket: a file that it keeps locked until it is done. The kernel
drops the lock of a process that dies, so a ticket that nobody locks is abandoned.
"""

import fcntl
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from stress.locks import try_lock
from stress.waiting import poll

Mode = Literal["shared", "slot", "alone"]

_POLL_S = 0.02
_DEATH_POLL_S = 0.5  # a process that dies changes nothing in the folder


def admits(mode: Mode, ahead: Sequence[str], slots: int, at_most: int | None = None) -> bool:
    """May a scenario run, given the modes of earlier arrivals that are waiting or running?

    Later arrivals never count and earlier ones only leave, so nothing starves.
    """
    if mode == "alone":
        return not ahead
    if "alone" in ahead or (at_most is not None and len(ahead) >= at_most):
        return False
    return mode == "shared" or ahead.count("slot") < slots


def fits(share: float, ahead: Sequence[float]) -> bool:
    """Is there CPU for a scenario of tier 2, given the shares of the earlier ones?"""
    return not ahead or math.fsum([share, *ahead]) <= 1


class _Ticket(NamedTuple):
    number: int
    mode: str
    share: float


class Gate:
    def __init__(self, folder: Path, tier2_slots: int, at_most: int | None = None) -> None:
        """No more than `at_most` scenarios run at once, whatever their modes."""
        if tier2_slots < 1:
            raise ValueError(f"tier 2 needs at least one slot, not {tier2_slots}")
        self._folder = Path(folder)
        self._slots = tier2_slots
        self._at_most = at_most

    @contextmanager
    def turn(self, mode: Mode, share: float = 0.0) -> Iterator[float]:
        """Wait for this mode's turn and hold it. Yields the seconds spent waiting.

        A `slot` also waits until its `share` of the CPU is free.
        """
        if mode not in get_args(Mode):
            raise ValueError(f"{mode!r} is not one of {get_args(Mode)}")
        arrived = time.monotonic()
        self._folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as held:
            with self._queue() as queue:
                number = max((ticket.number for ticket in queue), default=0) + 1
                mine = _Ticket(number, mode, math.floor(share * 1000) / 1000)
                path = self._folder / f"{number}.{mode}.{mine.share}.ticket"
                fcntl.flock(held.enter_context(path.open("wb")), fcntl.LOCK_EX)
                # Runs before the close: once unlocked, the name may be somebody else's.
                held.callback(path.unlink, missing_ok=True)
            while True:
                changed = self._folder.stat().st_mtime_ns
                if self._may_run(mode, mine):
                    break
                self._await_change_since(changed)
            yield time.monotonic() - arrived

    def _await_change_since(self, mtime_ns: int) -> None:
        """Reading the queue at each poll would cost every waiting worker 3% of a core."""
        poll(lambda: self._folder.stat().st_mtime_ns != mtime_ns, _DEATH_POLL_S, _POLL_S)

    def _may_run(self, mode: Mode, mine: _Ticket) -> bool:
        with self._queue() as queue:
            ahead = [ticket for ticket in queue if ticket.number < mine.number]
        shares = [ticket.share for ticket in ahead if ticket.mode == "slot"]
        is_allowed = admits(mode, [ticket.mode for ticket in ahead], self._slots, self._at_most)
        return is_allowed and (mode != "slot" or fits(mine.share, shares))

    @contextmanager
    def _queue(self) -> Iterator[list[_Ticket]]:
        """The live tickets. No other process takes or sweeps one meanwhile."""
        with (self._folder / "queue.lock").open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            tickets = []
            for path in self._folder.glob("*.ticket"):
                if _is_held(path):
                    number, mode, share = path.stem.split(".", 2)
                    tickets.append(_Ticket(int(number), mode, float(share)))
                else:
                    path.unlink(missing_ok=True)
            yield tickets


def _is_held(ticket: Path) -> bool:
    try:
        with ticket.open("rb") as file:
            return not try_lock(file, shared=True)
    except FileNotFoundError:
        return False
