"""A place in a program where a failure can be injected."""

import asyncio
import time

from failpoints.arming import Arming
from failpoints.crash import crash
from failpoints.terms import Action, Term, Value


class Site:
    """Made by `failpoints.declare`. Any thread or task may hit it."""

    __slots__ = ("arming", "name")

    def __init__(self, name: str) -> None:
        self.name = name
        # Replaced whole, so a hit reads it once and needs no lock while disarmed.
        self.arming: Arming | None = None

    def hit(self) -> Value | None:
        """Run the armed action. Gives a `return` term's value (True if bare), or else None."""
        arming = self.arming
        if arming is None:
            return None
        term = arming.next_term()
        if term and term.action is Action.SLEEP:
            time.sleep(term.sleep_seconds)
        return self._finish(term)

    async def hit_async(self) -> Value | None:
        """As `hit`, but a sleep suspends only the calling task. Nothing else yields."""
        arming = self.arming
        if arming is None:
            return None
        term = arming.next_term()
        if term and term.action is Action.SLEEP:
            await asyncio.sleep(term.sleep_seconds)
        return self._finish(term)

    def _finish(self, term: Term | None) -> Value | None:
        if term is None:
            return None
        match term.action:
            case Action.RETURN:
                return True if term.value is None else term.value
            case Action.PANIC:
                crash(self.name if term.value is None else f"{self.name}: {term.value}")
            case Action.PRINT:
                print(f"failpoint print: {self.name}", flush=True)
            case Action.BREAK:
                breakpoint()
        return None
