"""Turns the kernel's counters into a session's totals by group."""

from collections.abc import Mapping
from dataclasses import dataclass

from stress.observer.cgroups import CgroupReading
from stress.record.events import Usage

# Pods come and go in these, but the group stays.
LASTING_GROUPS = ("control-plane", "operator")


@dataclass(frozen=True, slots=True)
class Source:
    """One cgroup's part in a group."""

    group: str
    born_in_session: bool = False  # if not, what it had used when first read doesn't count


class Ledger:
    def __init__(self) -> None:
        self._last: dict[str, CgroupReading] = {}
        self._cpu: dict[str, float] = {}
        self._throttled: dict[str, float] = {}
        self._pressure: dict[str, float] = {}
        self._starved: dict[str, float] = {}

    def add(
        self, t: float, sources: Mapping[str, Source], readings: Mapping[str, CgroupReading]
    ) -> Usage:
        present = {group for group in LASTING_GROUPS if group in self._cpu}
        memory: dict[str, int] = {}
        for key, source in sources.items():
            if (new := readings.get(key)) is None:
                continue
            group = source.group
            old = self._last.get(key, CgroupReading(0.0) if source.born_in_session else new)
            if new.cpu_s < old.cpu_s:  # the cgroup was made anew
                old = CgroupReading(0.0)
            self._last[key] = new
            present.add(group)
            _grow(self._cpu, group, old.cpu_s, new.cpu_s)
            _grow(self._throttled, group, old.throttled_s, new.throttled_s)
            if new.pressure_s is not None:
                _grow(self._pressure, group, old.pressure_s or 0.0, new.pressure_s)
            if new.starved_s is not None and group == "node":
                _grow(self._starved, group, old.starved_s or 0.0, new.starved_s)
            if new.memory is not None:
                memory[group] = memory.get(group, 0) + new.memory

        def shown(totals: dict[str, float]) -> dict[str, float]:
            return {group: round(total, 4) for group, total in totals.items() if group in present}

        return Usage(
            t=t,
            cpu_s=shown(self._cpu),
            memory=memory,
            throttled_s={group: total for group, total in shown(self._throttled).items() if total},
            pressure_s=shown(self._pressure),
            starved_s=shown(self._starved),
        )


def _grow(totals: dict[str, float], group: str, old: float, new: float) -> None:
    totals[group] = totals.get(group, 0.0) + max(0.0, new - old)
