"""Whether all members hold the same data."""

from collections import defaultdict

from stress.checks.data.durability import final_contents
from stress.checks.results import (
    Results,
    count,
    failed,
    for_each_cluster,
    inconclusive,
    listed,
    of_kind,
    passed,
)
from stress.model.history import history_of
from stress.model.record import Record
from stress.record.events import Hash, Settled


@of_kind("data")
@for_each_cluster
def hashes(record: Record, cluster: str) -> Results:
    history = history_of(record, cluster)
    comparable: dict[tuple[int, int], list[Hash]] = defaultdict(list)
    for each in history.of(Hash):
        if each.hash is not None:
            comparable[each.revision, each.compact_revision].append(each)
    for (revision, _), group in comparable.items():
        if len({each.hash for each in group}) > 1:
            figures = listed({f"{each.pod} {each.hash}" for each in group})
            yield failed(f"hashes differ at revision {revision}: {figures}", group[-1].t)

    last = {each.pod: each for each in history.of(Hash)}
    # etcd refuses to hash a learner, and one that is left at the end fails `converged`.
    pods = {member.pod or member.id for member in history.voters_at(history.end)}
    waits = history.of(Settled)
    if waits and not waits[-1].ok:  # and so does a voter that no longer runs
        running = {name for name, pod in history.pods_at(history.end).items() if pod.running}
        pods = pods & running or pods
    missing = {pod for pod in pods if pod not in last or last[pod].hash is None}
    read_at = max((page.revision for page in final_contents(record, cluster)), default=0)
    if not pods:
        yield inconclusive("no member list was seen")
    elif missing:
        errors = (f"{pod} ({last[pod].error})" if pod in last else pod for pod in missing)
        yield inconclusive(f"no hash from {listed(errors)}", history.end)
    elif len(points := {(last[p].revision, last[p].compact_revision) for p in pods}) > 1:
        taken = listed(f"revision {at} compacted at {compacted}" for at, compacted in points)
        yield inconclusive(f"the hashes cannot be compared: {taken}", history.end)
    elif (hashed_at := min(points)[0]) < read_at:
        yield inconclusive(
            f"the hashes are of revision {hashed_at}, and the final read of {read_at}", history.end
        )
    else:
        yield passed(f"one hash from {count(len(pods), 'member')} at revision {hashed_at}")
