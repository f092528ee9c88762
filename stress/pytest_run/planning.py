"""Orders scenarios, deals them to shards and foretells their time, by what they cost before."""

from collections.abc import Mapping, Sequence
from statistics import median
from typing import TypeVar

from stress.config.costs import Costs, key_of
from stress.pytest_run.gate import Mode

T = TypeVar("T")

# The rest is for the peak when pods start, and for the observer and pytest beside the node.
USABLE_SHARE = 0.75
_CORES_OF_A_SLOT = 2
_SECONDS_IF_NONE_IS_KNOWN = 20.0
_USUALLY_AT_ONCE = 3


def share_of_the_cpu(costs: Costs, node_id: str, cpus: float) -> float:
    """Of what tier 2 may use. One that was never measured takes a whole slot."""
    cost = costs.get(key_of(node_id))
    if cost is None or cost.cores is None:
        return 1 / max(1, cpus // _CORES_OF_A_SLOT)
    return cost.cores / (USABLE_SHARE * cpus)


def time_added(costs: Costs, modes: Mapping[str, Mode]) -> dict[str, float]:
    """By node id: roughly the seconds that each adds to a run."""
    usual = median([cost.seconds for cost in costs.values()] or [_SECONDS_IF_NONE_IS_KNOWN])
    added = {}
    for node_id, mode in modes.items():
        seconds = cost.seconds if (cost := costs.get(key_of(node_id))) else usual
        added[node_id] = seconds if mode == "alone" else seconds / _USUALLY_AT_ONCE
    return added


def deal(times: Mapping[str, float], count: int) -> dict[str, int]:
    """The shard of each, counted from 1: the longest goes to the shard that has least so far."""
    totals = [0.0] * min(count, len(times))
    shards = {}
    for node_id in sorted(times, key=lambda each: (-times[each], each)):
        least = totals.index(min(totals))
        totals[least] += max(times[node_id], 0.001)
        shards[node_id] = least + 1
    return shards


def paired_for(workers: int, ordered: Sequence[T]) -> list[T]:
    """xdist opens by handing each worker two in a row, which may not be the two longest."""
    if len(ordered) < 2 * workers:
        return list(ordered)
    firsts, seconds = ordered[:workers], reversed(ordered[workers : 2 * workers])
    pairs = zip(firsts, seconds, strict=True)
    return [*(each for pair in pairs for each in pair), *ordered[2 * workers :]]
