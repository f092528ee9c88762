"""Whether the operator changed or deleted anything that belongs to another cluster."""

from stress.checks.results import Findings, Violation, count, of_kind, passed
from stress.model.calls import changes_by_object, first_signs, title_of
from stress.model.ownership import Harm, moves, trespasses
from stress.model.record import Record

_HARMS: dict[Harm, str] = {
    "remade": "deleted an object of {}'s that had to be made again",
    "deleted": "deleted an object that {} still needed",
    "reverted": "changed an object of {}'s and later changed it back",
}


@of_kind("membership")
def ownership(record: Record) -> Findings:
    if not record.begin.proxied or not record.clusters or len(first_signs(record)) < 2:
        return
    for move in moves(record):
        what = f"the operator moved an object from {move.owner} to {move.call.cluster}"
        yield Violation(f"{what}: {title_of(move.call)}", move.call.t)
    for cluster in record.clusters:
        for each in trespasses(record, cluster):
            yield Violation(
                f"while {cluster} was at rest and {each.neighbour} had been edited or deleted, "
                f"the operator {_HARMS[each.harm].format(cluster)}: {title_of(each.call)}",
                each.call.t,
            )
    if owned := sum(bool(c.cluster) for each in changes_by_object(record).values() for c in each):
        yield passed(f"{count(owned, 'write')} to clusters' objects, none on another's account")
