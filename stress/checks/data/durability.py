"""Whether the final read holds what was acknowledged, and nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass

from stress.checks.data.objects import objects_are_kept
from stress.checks.results import (
    Results,
    count,
    failed,
    for_each_cluster,
    inconclusive,
    of_kind,
    passed,
)
from stress.model.history import history_of
from stress.model.operations import operations
from stress.model.record import Record, once_per_cluster
from stress.record.events import Contents, Op


@dataclass(frozen=True, slots=True)
class Audit:
    finished: bool
    lost: list[Op]
    strays: dict[str, str]  # values that no write can have left


def final_contents(record: Record, cluster: str) -> Sequence[Contents]:
    """The pages of the last read, which may not have finished."""
    pages = record.of(Contents, cluster)
    first = max((index + 1 for index, page in enumerate(pages[:-1]) if page.last), default=0)
    return pages[first:]


@once_per_cluster
def audit(record: Record, cluster: str) -> Audit:
    pages, ops = final_contents(record, cluster), operations(record, cluster)
    if not pages:
        return Audit(False, [], {})
    found: dict[str, str] = {}
    for page in pages:
        found.update(page.values)
    loads = history_of(record, cluster).loads
    load_end = min(loads[-1].end, pages[0].t) if loads else pages[0].t
    kept, displaced = [], []
    for op in ops.acked:
        if found.get(op.key) == op.value:
            kept.append(op)
        elif op.end <= load_end or op.revision <= pages[0].revision:
            displaced.append(op)
    overwritten = {op.key for op in displaced}
    holders = {op.key: op for op in kept if op.key in overwritten}
    # A write with an unknown outcome may have landed at any time, over anything.
    landed = {op.key for op in ops.unknown if found.get(op.key) == op.value}
    strays = {}
    # Values are unique, so each of these writes accounts for a key of its own.
    if len(kept) + len(landed) != len(found):
        accounted = landed.union(op.key for op in kept)
        strays = {key: value for key, value in found.items() if key not in accounted}
    lost = []
    for op in displaced:
        if op.key in holders:
            gone = holders[op.key].revision < op.revision
        elif op.key in strays:
            gone = ops.complete or op.key.startswith("once/")
        else:
            gone = op.key not in landed and pages[-1].last
        if gone:
            lost.append(op)
    return Audit(pages[-1].last, lost, strays)


@of_kind("data")
@for_each_cluster
def durability(record: Record, cluster: str) -> Results:
    result, ops = audit(record, cluster), operations(record, cluster)
    if result.lost:
        first = result.lost[0]
        yield failed(
            f"{len(result.lost):,} of {count(len(ops.acked), 'acknowledged write')} lost; "
            f"the first is {first.key} = {first.value!r}, at revision {first.revision}",
            first.end,
        )
    if result.strays:
        denied = [op for op in (*ops.refused, *ops.reads) if op.kind != "get"]
        applied = [op for op in denied if result.strays.get(op.key) == op.value]
        if applied:
            op = applied[0]
            yield failed(f"{op.key} holds {op.value!r}, from a write that had failed", op.end)
        else:
            key, value = next(iter(result.strays.items()))
            yield (failed if ops.complete else inconclusive)(
                f"{count(len(result.strays), 'value')} that no recorded write made; "
                f"the first is {key} = {value!r}",
                final_contents(record, cluster)[0].t,
            )
    if not result.finished:
        yield inconclusive("the final read of the keys did not finish")
    elif not ops.acked:
        yield inconclusive("no write was acknowledged")
    yield passed(f"{count(len(ops.acked), 'acknowledged write')}, none lost")
    yield from objects_are_kept(record, cluster)
