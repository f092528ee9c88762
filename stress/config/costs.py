"""How long each scenario took in earlier runs, and how much CPU it needed."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from statistics import median
from typing import NamedTuple

from stress import shipped
from stress.errors import StressError
from stress.record import RecordError
from stress.record.run_folder import RunFolder
from stress.record.summary import ScenarioResult, Summary

SHIPPED = "costs.json"


class Cost(NamedTuple):
    seconds: float
    cores: float | None  # of the node, on average; None where cgroups were not read
    etcd_cpu_s: float | None = None


Costs = Mapping[str, Cost]


def key_of(node_id: str) -> str:
    """Without the folders, which differ with where the scenarios are installed."""
    file, _, name = node_id.partition("::")
    return f"{PurePosixPath(file).name}::{name}"


def shipped_costs() -> Costs:
    """Those of the reference operator, under the default workload."""
    table = json.loads((shipped.path("tiers") / SHIPPED).read_bytes())
    return {key: Cost(*values) for key, values in table.items()}


def costs_of_run(path: Path) -> Costs:
    try:
        costs = measured_in([RunFolder.open(path).summary()])
    except RecordError as error:
        raise StressError(f"--stress-costs: {error}") from None
    if not costs:
        raise StressError(f"--stress-costs: no scenario ended in {path}; name another run")
    return costs


def measured_in(runs: Iterable[Summary]) -> dict[str, Cost]:
    """The medians. A failure counts too, since a known one takes as long the next time."""
    seconds, cores, etcd = defaultdict(list), defaultdict(list), defaultdict(list)
    for run in runs:
        ended = [each for each in run.scenarios if each.started and each.duration_s]
        for result in ended:
            seconds[key_of(result.id)].append(result.duration_s or 0.0)
            on_its_node = [each for each in ended if each.kind_cluster == result.kind_cluster]
            if (share := _share_of_the_node(result, on_its_node)) is not None:
                cores[key_of(result.id)].append(share)
            if used := result.metrics.get("etcd_cpu_s"):
                etcd[key_of(result.id)].append(used)
    return {
        key: Cost(round(median(times), 1), _typical(cores[key]), _typical(etcd[key]))
        for key, times in sorted(seconds.items())
    }


def _typical(values: Sequence[float]) -> float | None:
    return round(median(values), 2) if values else None


def _share_of_the_node(result: ScenarioResult, run: Sequence[ScenarioResult]) -> float | None:
    """Most of the node's work is the kubelet's and the API server's, which no cgroup tells apart.

    So scenarios that overlapped divide it as their members divided etcd's CPU time.
    """
    node_s, duration_s = result.metrics.get("node_cpu_s"), result.duration_s
    if node_s is None or not duration_s:
        return None

    def etcd_cpu_s_meanwhile(other: ScenarioResult) -> float:
        length = other.duration_s or 0.0
        end = min(result.started + duration_s, other.started + length)
        both = max(0.0, end - max(result.started, other.started))
        return (other.metrics.get("etcd_cpu_s") or 0.0) * both / length

    of_all = sum(map(etcd_cpu_s_meanwhile, run))
    return node_s / duration_s * (etcd_cpu_s_meanwhile(result) / of_all if of_all else 1.0)
