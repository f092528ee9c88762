"""What a user should know about a run, beyond its verdicts."""

from collections.abc import Sequence

from stress.record.summary import ScenarioResult, Summary
from stress.targets.target import Target


def _runs_as_it_starts(other: ScenarioResult, it: ScenarioResult) -> bool:
    is_under_way = 0 <= it.started - other.started < (other.duration_s or 0)
    return is_under_way and other.kind_cluster == it.kind_cluster


def most_clusters_at_once(summary: Summary) -> int:
    ended = [each for each in summary.scenarios if each.duration_s is not None]
    return max(
        (sum(o.clusters for o in ended if _runs_as_it_starts(o, each)) for each in ended),
        default=0,
    )


def run_warnings(summary: Summary, target: Target, args: Sequence[str] = ()) -> list[str]:
    workers, clusters = target.workers_with(args), most_clusters_at_once(summary)
    of_one_scenario = max((each.clusters for each in summary.scenarios), default=0)
    if workers is None or clusters <= max(workers, of_one_scenario):
        return []
    has = "1 worker" if workers == 1 else f"{workers} workers"
    return [
        f"{clusters} clusters ran at once, but the operator has {has}, so they may have "
        "waited for each other. Raise its worker count, or lower -n."
    ]
