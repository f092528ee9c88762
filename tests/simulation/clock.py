"""Simulated time, which jumps from one thing that is due to the next."""

import heapq
from itertools import count


class Clock:
    def __init__(self):
        self.now = 0.0
        self._due, self._keys, self._order = [], set(), count()

    def after(self, seconds, action, *arguments, key=None):
        """With a `key`, do nothing if one with the same key is still to come."""
        if key is None or key not in self._keys:
            self._keys.add(key)
            heapq.heappush(
                self._due, (self.now + seconds, next(self._order), key, action, arguments)
            )

    def run(self, seconds):
        end = self.now + seconds
        while self._due and self._due[0][0] <= end:
            self.now, _, key, action, arguments = heapq.heappop(self._due)
            self._keys.discard(key)
            action(*arguments)
        self.now = end
