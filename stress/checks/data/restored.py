"""Whether a restored cluster lost no more than it was allowed to, and hid the step back."""

from stress.checks.results import Results, count, failed, inconclusive, of_kind, passed
from stress.model.operations import operations
from stress.model.record import Record
from stress.record.events import Inherited, Listing, ObjectOp, Op, Restored


@of_kind("data")
def restored_data(record: Record) -> Results:
    """It must hold what its source held at one revision, no older than the snapshot's start."""
    for restore in record.of(Restored):
        pages, ops = record.of(Inherited, restore.cluster), operations(record, restore.source)
        if not pages or not pages[-1].last or not ops.complete:
            yield inconclusive("the final read of the restored keys did not finish")
            continue
        found = {key: value for page in pages for key, value in page.values.items()}
        due = [op for op in ops.acked if op.end < restore.snapshot_began]
        kept = [op for op in ops.acked if found.get(op.key) == op.value]
        revision = max((op.revision for op in (*due, *kept)), default=0)
        in_order = sorted(ops.acked, key=lambda op: op.revision)
        latest = {op.key: op for op in in_order if op.revision <= revision}
        # A write with an unknown outcome may have landed at any time, over anything.
        landed = {op.key for op in ops.unknown if found.get(op.key) == op.value}
        lost = [
            op for key, op in latest.items() if key not in landed and found.get(key) != op.value
        ]
        if lost:
            why = "before the snapshot" if lost[0] in due else "before a write that was kept"
            yield failed(
                f"{count(len(lost), 'write')} lost in the restore; the first is "
                f"{lost[0].key} = {lost[0].value!r}, acknowledged {why}",
                pages[0].t,
            )
        if strays := sorted(found.keys() - latest.keys() - landed):
            yield failed(f"the restore holds {strays[0]}, which no write left so", pages[0].t)
        if not due:
            yield inconclusive("no write was acknowledged before the snapshot")
        given_up = sum(op.revision > revision for op in ops.acked)
        yield passed(f"all up to revision {revision} was kept, and {given_up:,} later writes not")


@of_kind("data")
def restored_revision(record: Record) -> Results:
    """A watch or a cache that has seen a later revision would never learn of the step back."""
    for restore in record.of(Restored):
        old, new = (_revisions(record, name) for name in (restore.source, restore.cluster))
        if not old or not new:
            yield inconclusive("no revision was seen on both sides of the restore")
        elif min(new) < max(old):
            what = f"clients had seen revision {max(old)}, and the restored cluster gave {min(new)}"
            yield failed(what, restore.t)
        else:
            yield passed(f"the revision went from {max(old)} on to {min(new)}")


def _revisions(record: Record, cluster: str) -> list[int]:
    answers: list[Op | ObjectOp | Listing] = [
        *record.of(Op, cluster),
        *record.of(ObjectOp, cluster),
        *record.of(Listing, cluster),
    ]
    return [each.revision for each in answers if each.revision]
