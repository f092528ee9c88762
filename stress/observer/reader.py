"""Reads the cgroups of this machine's nodes, and of pods on them, at one moment."""

import math
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from stress.observer.cgroups import (
    CgroupError,
    CgroupFiles,
    CgroupReading,
    CgroupSettings,
    NodeTree,
)

# Cgroups are known by a pod's uid, or by a key that starts with this.
NODE_PREFIX = "node "
SLOWEST_NODE_READ_S = 0.001
SETTINGS_PERIOD_S = 2.0


@dataclass
class Snapshot:
    at: float  # on this process's monotonic clock
    readings: dict[str, CgroupReading] = field(default_factory=dict)
    settings: dict[str, CgroupSettings] = field(default_factory=dict)
    timely: bool = True  # if not, `at` is too rough to take a rate from
    silent: dict[str, str] = field(default_factory=dict)  # why, for each node that gave nothing


class CgroupReader:
    def __init__(self, trees: Mapping[str, NodeTree]) -> None:
        self._trees = {NODE_PREFIX + name: tree for name, tree in trees.items()}
        self._pods: dict[str, CgroupFiles] = {}
        self._settings: dict[str, CgroupSettings] = {}
        self._settings_read = -math.inf

    async def read(self, pods: Collection[str]) -> Snapshot:
        """Pods are named by uid. One that has no cgroup is left out."""
        for uid in self._pods.keys() - pods:
            self._pods.pop(uid).close()
        for tree in self._trees.values():
            if missing := set(pods) - self._pods.keys():
                self._pods |= tree.open_pods(missing)
        at, readings = self._read_nodes()
        for uid, files in list(self._pods.items()):
            if (cpu_s := files.cpu_s()) is None:
                self._pods.pop(uid).close()
            else:
                readings[uid] = files.read(cpu_s)
        self._read_settings(at)
        return Snapshot(at, readings, self._settings)

    def _read_nodes(self) -> tuple[float, dict[str, CgroupReading]]:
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
