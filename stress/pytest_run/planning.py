"""Orders scenarios, deals them to shards and foretells their time, by what they cost before."""

import heapq
from collections.abc import Iterable, Mapping, Sequence
from statistics import median

from stress.config.costs import Costs, key_of
from stress.pytest_run.gate import Mode

# The rest is for the peak when pods start, and for the observer and pytest beside the node.
USABLE_SHARE = 0.8
_CORES_OF_A_SLOT = 2
_SECONDS_IF_NONE_IS_KNOWN = 20.0
_USUALLY_AT_ONCE = 3


def share_of_the_cpu(costs: Costs, node_id: str, cpus: float, slowdown: float) -> float:
    """Of what tier 2 may use. One that was never measured takes a whole slot."""
    cost = costs.get(key_of(node_id))
    if cost is None or cost.cores is None:
        return 1 / max(1, cpus // _CORES_OF_A_SLOT)
    return slowdown * cost.cores / (USABLE_SHARE * cpus)


def durations(costs: Costs, node_ids: Iterable[str]) -> dict[str, float]:
    """By node id. One that was never measured takes as long as most do."""
    usual = median([cost.seconds for cost in costs.values()] or [_SECONDS_IF_NONE_IS_KNOWN])
    return {each: cost.seconds if (cost := costs.get(key_of(each))) else usual for each in node_ids}


def time_added(costs: Costs, modes: Mapping[str, Mode]) -> dict[str, float]:
    """By node id: roughly the seconds that each adds to a run."""
    return {
        node_id: seconds if modes[node_id] == "alone" else seconds / _USUALLY_AT_ONCE
        for node_id, seconds in durations(costs, modes).items()
    }


def deal(times: Mapping[str, float], count: int) -> dict[str, int]:
    """The shard of each, counted from 1: the longest goes to the shard that has least so far."""
    totals = [0.0] * min(count, len(times))
    shards = {}
    for node_id in sorted(times, key=lambda each: (-times[each], each)):
        least = totals.index(min(totals))
        totals[least] += max(times[node_id], 0.001)
        shards[node_id] = least + 1
    return shards


def next_in_queue(
    busy_s: float, others_busy_s: Sequence[float], queue_s: Sequence[float | None]
) -> int | None:
    """The place of the test that a worker should take once it is free, if any is left by then.

    The workers that are free sooner will have taken those before it. A test with no time, such as
    one that runs alone, is never passed over, so it keeps its place in the order.
    """
    others = sorted(others_busy_s)
    for place, seconds in enumerate(queue_s):
        if seconds is None or not others or busy_s <= others[0]:
            return place
        heapq.heapreplace(others, others[0] + seconds)
    return None
