"""Reads each cgroup once a period, however many sessions count it."""

import asyncio
import math
import os
import time
from collections.abc import Awaitable, Callable, Mapping

from stress.observer.account import OBSERVER, Account
from stress.observer.cgroups import CgroupReading
from stress.observer.reader import Snapshot
from stress.observer.tasks import ticks

PERIOD_S = 0.2
# The kernel adds CPU time in ticks, so a rate over a much shorter interval would be noise.
CLOSEST_SAMPLES_S = 0.1
LONGEST_SILENCE_S = 10.0
_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")

# Given each wanted pod's node, by the pod's uid.
ReadCgroups = Callable[[Mapping[str, str]], Awaitable[Snapshot]]


class Sampler:
    def __init__(self, read: ReadCgroups) -> None:
        self._read = read
        self._reading = asyncio.Lock()
        self._last_sampled: dict[Account, float] = {}
        self._own_memory = os.open("/proc/self/statm", os.O_RDONLY)

    async def run(self) -> None:
        async for _ in ticks(PERIOD_S):
            async with self._reading:
                latest = time.monotonic() - CLOSEST_SAMPLES_S
                if due := [each for each, at in self._last_sampled.items() if at <= latest]:
                    await self._sample(due)

    async def add(self, account: Account) -> None:
        async with self._reading:
            self._last_sampled[account] = -math.inf
            await self._sample([account])

    async def finish(self, account: Account) -> None:
        """Take a last sample."""
        async with self._reading:
            earliest = self._last_sampled[account] + CLOSEST_SAMPLES_S
            self._last_sampled[account] = math.inf
        await asyncio.sleep(earliest - time.monotonic())
        async with self._reading:
            await self._sample([account], last=True)
            self.remove(account)

    def remove(self, account: Account) -> None:
        self._last_sampled.pop(account, None)

    async def _sample(self, accounts: list[Account], last: bool = False) -> None:
        pods = {uid: node for each in self._last_sampled for uid, node in each.pods.items()}
        snapshot = await self._read(pods)
        resident = int(os.pread(self._own_memory, 256, 0).split()[1]) * _PAGE_BYTES
        snapshot.readings[OBSERVER] = CgroupReading(time.process_time(), resident)
        for account in accounts:
            if account not in self._last_sampled:  # its session ended during the read
                continue
            account.note_silence(snapshot, 0.0 if last else LONGEST_SILENCE_S)
            if snapshot.timely or last:  # the totals need the last one
                self._last_sampled[account] = snapshot.at
                account.record(snapshot.at, snapshot.readings, snapshot.settings)
