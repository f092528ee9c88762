"""Linearizability and durability, of the guarded creates, updates and deletes."""

from collections.abc import Iterable

from stress.checks.results import Results, count, failed, inconclusive, passed
from stress.model.objects import Anomaly, ObjectHistory, object_history
from stress.model.record import Record


def objects_fit_one_order(record: Record, cluster: str) -> Results:
    if not record.begin.workload:
        return
    history = object_history(record, cluster)
    yield from _judged(history, (each for each in history.anomalies if not each.is_in_final_list))
    deletes = sum(op.kind == "delete" for op in history.acked)
    yield passed(
        f"so do {count(len(history.acked), 'transaction')} with {count(deletes, 'delete')}, "
        f"and {count(len(history.lists), 'list')}"
    )


def objects_are_kept(record: Record, cluster: str) -> Results:
    if not record.begin.workload:
        return
    history = object_history(record, cluster)
    yield from _judged(history, (each for each in history.anomalies if each.is_in_final_list))
    if not history.final:
        yield inconclusive("the final list of the objects did not finish")
    else:
        yield passed(f"{count(len(history.final.objects), 'object')} as last written")


def _judged(history: ObjectHistory, anomalies: Iterable[Anomaly]) -> Results:
    for each in anomalies:
        if each.unless_missing and not history.complete:
            yield inconclusive(f"{each.what}, but requests may be missing", each.answer.end)
        else:
            yield failed(each.what, each.answer.end)
