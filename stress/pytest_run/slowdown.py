"""How much more CPU scenarios need on this machine, just now, than their recorded costs say.

etcd's CPU time is the measure, because it is the only one that belongs to a single scenario.
"""

from pathlib import Path
from statistics import median

from stress.config.costs import Costs, key_of
from stress.record.summary import ScenarioResult

# A shared host changes its pace within a run, and one scenario may be far off by chance.
_LATEST = 9
_FEWEST = 3


class Slowdown:
    """Shared by the workers of one cluster, through a file with a line for each scenario."""

    def __init__(self, place: Path) -> None:
        self._path = place / "slowdown"

    def note(self, costs: Costs, result: ScenarioResult) -> None:
        cost, used = costs.get(key_of(result.id)), result.metrics.get("etcd_cpu_s")
        # One that failed may have waited out a deadline.
        if cost and cost.etcd_cpu_s and used and result.verdict != "fail":
            with self._path.open("a") as file:
                file.write(f"{used / cost.etcd_cpu_s}\n")

    def factor(self) -> float:
        """At least 1: a quicker machine gets through the same work sooner, with peaks as high."""
        self._path.touch()
        ratios = [float(line) for line in self._path.read_text().split()[-_LATEST:]]
        return max(1.0, median(ratios)) if len(ratios) >= _FEWEST else 1.0
