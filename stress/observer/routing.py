"""Which voter gets the next request.

A write sent to a voter that can't answer would read as a gap of the whole cluster.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

HUNG_AFTER_S = 0.1


class Responsiveness:
    """A success outweighs every request sent before it.

    A write that a change of leader dropped hangs for seconds, though its member is well again.
    """

    def __init__(self) -> None:
        self._in_flight: list[float] = []
        self._last_success = -math.inf  # these are times of sending
        self._last_failure = -math.inf

    def sent(self, at: float) -> None:
        self._in_flight.append(at)

    def ended(self, sent_at: float, *, ok: bool) -> None:
        self._in_flight.remove(sent_at)
        if ok:
            self._last_success = max(self._last_success, sent_at)
        else:
            self._last_failure = max(self._last_failure, sent_at)

    def in_doubt(self, now: float) -> bool:
        return self._last_failure > self._last_success or any(
            self._last_success < sent < now - HUNG_AFTER_S for sent in self._in_flight
        )


@dataclass(frozen=True, slots=True)
class Voter:
    pod: str
    answers: bool  # to status polls
    suspect: bool
    leads: bool = False


class Rotation:
    """Round robin by name, so that voters may come and go between turns."""

    def __init__(self) -> None:
        self._previous = ""
        self._turn = ""

    def choose(self, voters: Sequence[Voter], *, previous_unanswered: bool = False) -> Voter | None:
        healthy = [voter for voter in voters if not voter.suspect]
        # Several voters may have stopped at once. Finding out one by one would add up to a gap.
        detour = [voter for voter in healthy if voter.leads and voter.pod != self._previous]
        if previous_unanswered and detour:
            chosen = detour[0]
        elif pool := healthy or [voter for voter in voters if voter.answers] or voters:
            chosen = min(pool, key=lambda voter: (voter.pod <= self._turn, voter.pod))
            self._turn = chosen.pod
        else:
            return None
        self._previous = chosen.pod
        return chosen
