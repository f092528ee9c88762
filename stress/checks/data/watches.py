"""Whether the watch gave every change once and in order, across all its connections."""

from bisect import bisect_right
from collections.abc import Sequence

from stress.checks.results import (
    Results,
    count,
    failed,
    for_each_cluster,
    inconclusive,
    of_kind,
    passed,
)
from stress.model.objects import ObjectHistory, name_of, object_history
from stress.model.record import Record
from stress.record.events import Watched


@of_kind("data")
@for_each_cluster
def watches(record: Record, cluster: str) -> Results:
    if not record.begin.workload:
        return
    history, connections = object_history(record, cluster), record.of(Watched, cluster)
    runs: list[list[Watched]] = []  # each from one list to the next
    for each in connections:
        if each.relisted or not runs:
            runs.append([])
        runs[-1].append(each)
    for run in runs:
        yield from _first_fault_in(history, run)
    revisions = [revision for each in connections for revision, _, _ in each.changes]
    reached = max([0, *revisions, *(each.after for each in connections)])
    if not revisions:
        yield inconclusive("the watch delivered no change")
    elif reached < (due := max(history.writes, default=0)):
        yield inconclusive(f"the watch had reached only revision {reached} of {due} at the end")
    yield passed(
        f"{count(len(revisions), 'change')} over {count(len(connections), 'connection')}, "
        "in order and each once"
    )


def _first_fault_in(history: ObjectHistory, run: Sequence[Watched]) -> Results:
    last = run[0].after
    listed = next((each.objects for each in history.lists if each.revision == last), None)
    if listed is None:
        yield inconclusive(f"the list at revision {last} is missing from the record", run[0].t)
        return
    held = {key: changed for key, (changed, _) in listed.items()}
    known = sorted(history.writes)
    for connection in run:
        for revision, key, value in connection.changes:
            gave = f"the watch on {connection.pod} gave revision {revision}"
            following = known[index] if (index := bisect_right(known, last)) < len(known) else 0
            if revision <= last:
                yield failed(f"{gave} after {last}: a repeat, or out of order", connection.t)
            elif 0 < following < revision:
                missed = name_of(history.writes[following])
                yield failed(f"{gave}, and left out {following}, of {missed}", connection.t)
            elif fault := _misfit(history, held.get(key, 0), revision, key, value):
                judge = failed if history.complete else inconclusive
                yield judge(f"{gave}, {fault}", connection.t)
            else:
                last, held[key] = revision, revision if value else 0
                continue
            return


def _misfit(history: ObjectHistory, held: int, revision: int, key: str, value: str | None) -> str:
    """`held` is the key's last change, by the watch. A write's guard shows if one was left out."""
    write = history.writes.get(revision) or history.unknown_puts.get((key, value or ""))
    if not write and not value and (key, held) in history.unknown_deletes:
        return ""
    if not write or (write.key, write.value) != (key, value):
        return f"where no write made object {key} {repr(value) if value else 'absent'}"
    if write.expected != held:
        return f"and had left out the change of object {key} that {name_of(write)} followed"
    return ""
