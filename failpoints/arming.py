"""One arming of a site: its terms, what is left of their counts, and how often they ran."""

import random
import threading

from failpoints.terms import Chance, Term, Times, parse_terms

# Its own generator, so that a hit does not disturb the program's seeded `random`.
_dice = random.Random()


class Arming:
    def __init__(self, terms: str) -> None:
        self.terms = terms
        self.count = 0
        self._chain = [(term, [_Gate(mode) for mode in term.modes]) for term in parse_terms(terms)]
        self._lock = threading.Lock()

    def next_term(self) -> Term | None:
        """Spend one hit, and give the first term that all its modes allow."""
        with self._lock:
            for term, gates in self._chain:
                if all(gate.admit() for gate in gates):
                    self.count += 1
                    return term
        return None


class _Gate:
    def __init__(self, mode: Times | Chance) -> None:
        self._mode = mode
        self._asked = 0

    def admit(self) -> bool:
        if isinstance(self._mode, Chance):
            return _dice.random() * 100 < self._mode.percent
        self._asked += 1
        return self._asked <= self._mode.limit
