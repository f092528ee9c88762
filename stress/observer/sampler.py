"""Reads each cgroup once a period, however many sessions count it."""

import asyncio
import math
import os
import time
from collections.abc import Collection
from pathlib import Path

from stress.observer.account import NODE_PREFIX, OBSERVER, Account
from stress.observer.cgroups import CgroupError, CgroupFiles, NodeTree, Reading, Settings
from stress.observer.tasks import ticks

PERIOD_S = 0.2
# The kernel adds CPU time in ticks, so a rate over a much shorter interval would be noise.
CLOSEST_SAMPLES_S = 0.1
SLOWEST_NODE_READ_S = 0.001
SETTINGS_PERIOD_S = 2.0
_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")


class Sampler:
    def __init__(self, root: Path, node_ids: Collection[str]) -> None:
        self._trees = {NODE_PREFIX + each: NodeTree(root, each) for each in node_ids}
        self.nodes = list(self._trees)
        self._pods: dict[str, CgroupFiles] = {}
        self._settings: dict[str, Settings] = {}
        self._settings_read = -math.inf
        self._last_sampled: dict[Account, float] = {}
        self._own_memory = os.open("/proc/self/statm", os.O_RDONLY)

    async def run(self) -> None:
        async for _ in ticks(PERIOD_S):
            latest = time.monotonic() - CLOSEST_SAMPLES_S
            if due := [each for each, at in self._last_sampled.items() if at <= latest]:
                self._sample(due)

    def add(self, account: Account) -> None:
        self._last_sampled[account] = -math.inf
        self._sample([account])

    async def finish(self, account: Account) -> None:
        """Take a last sample."""
        earliest = self._last_sampled[account] + CLOSEST_SAMPLES_S
        self._last_sampled[account] = math.inf
        await asyncio.sleep(earliest - time.monotonic())
        self._sample([account])
        self.remove(account)

    def remove(self, account: Account) -> None:
        self._last_sampled.pop(account, None)
        self._close_unwanted()

    def _sample(self, accounts: list[Account]) -> None:
        self._close_unwanted()
        if missing := set().union(*(each.expected for each in accounts)) - self._pods.keys():
            for tree in self._trees.values():
                self._pods |= tree.open_pods(missing - self._pods.keys())
        at, readings = self._read_nodes()
        for uid, files in list(self._pods.items()):
            if (cpu_s := files.cpu_s()) is None:
                self._pods.pop(uid).close()
            else:
                readings[uid] = files.read(cpu_s)
        resident = int(os.pread(self._own_memory, 256, 0).split()[1]) * _PAGE_BYTES
        readings[OBSERVER] = Reading(time.process_time(), resident)
        self._read_settings(at)
        for account in accounts:
            self._last_sampled[account] = at
            account.record(at, readings, self._settings)

    def _read_nodes(self) -> tuple[float, dict[str, Reading]]:
        # Being preempted between the clock and the counter would show as impossible busy cores.
        for _ in range(5):
            before = time.monotonic()
            used = {key: tree.files.cpu_s() for key, tree in self._trees.items()}
            after = time.monotonic()
            if after - before < SLOWEST_NODE_READ_S:
                break
        readings = {}
        for key, cpu_s in used.items():
            if cpu_s is None:
                raise CgroupError(f"the cgroup of {key} has gone")
            readings[key] = self._trees[key].files.read(cpu_s)
        return (before + after) / 2, readings

    def _read_settings(self, now: float) -> None:
        if now - self._settings_read > SETTINGS_PERIOD_S:
            self._settings, self._settings_read = {}, now
        for key, files in ({k: tree.files for k, tree in self._trees.items()} | self._pods).items():
            if key not in self._settings:
                settings = files.settings()
                if files.cpu_s() is not None:  # or they were read from a cgroup that had gone
                    self._settings[key] = settings

    def _close_unwanted(self) -> None:
        for uid in self._pods.keys() - set().union(*(a.sources for a in self._last_sampled)):
            self._pods.pop(uid).close()
