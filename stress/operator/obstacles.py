"""Which of a cluster's steps keep failing, and why. It informs the status, and no decision."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from stress.operator.steps import Step

# Longer than the 5 s for which etcd puts off any change after a member has connected.
TELL_AFTER_S = 8.0
LONGEST_REASON = 300


@dataclass
class Obstacles:
    """By kind of step, since a step that is planned again is seldom equal to the last."""

    _met: dict[type, tuple[float, str]] = field(default_factory=dict)

    def met(self, step: Step, reason: str) -> None:
        since, _ = self._met.get(type(step), (time.monotonic(), ""))
        self._met[type(step)] = since, reason[:LONGEST_REASON]

    def keep_only(self, steps: Iterable[Step]) -> None:
        kinds = set(map(type, steps))
        self._met = {kind: met for kind, met in self._met.items() if kind in kinds}

    def in_words(self, planned: Iterable[Step]) -> str:
        """Those that have lasted, and still stand in the way."""
        kinds, now = set(map(type, planned)), time.monotonic()
        return "; ".join(
            f"{kind.__name__} keeps failing: {reason}"
            for kind, (since, reason) in self._met.items()
            if kind in kinds and now - since >= TELL_AFTER_S
        )
