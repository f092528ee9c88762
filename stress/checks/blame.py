"""Whether a violation is the operator's doing, or may be the machine's or the testbed's."""

from collections.abc import Callable

from stress.checks.results import CheckKind, Violation
from stress.model.machine import machine_of
from stress.model.record import Record
from stress.model.time import Span, merged
from stress.record.summary import CheckResult


def weighed(record: Record, kind: CheckKind | None, violation: Violation) -> CheckResult:
    """A check that declares no kind is weighed as availability is."""
    result = CheckResult(
        name="", verdict="fail", detail=violation.detail, t=violation.t, step=violation.step
    )
    excuse = violation.doubt or _breakdown(record, kind, violation)
    if not excuse and (excuse := _slowness(record, kind, violation)):
        result.machine = True
    if excuse:
        first, *rest = violation.detail.split("\n")
        result.verdict, result.detail = "inconclusive", "\n".join([f"{first}, but {excuse}", *rest])
    return result


def _breakdown(record: Record, kind: CheckKind | None, violation: Violation) -> str | None:
    """Nothing excuses lost data, and pods that can't start excuse no unsafe change of members."""
    machine = machine_of(record)
    dead = machine.dead if kind != "data" else None
    proxy = machine.proxy_broken if kind != "data" else None
    stuck = machine.kubernetes_broken if kind not in ("data", "membership") else None
    # What a scenario saw for itself needs nothing more to show.
    unseen = machine.cut_short if kind not in ("data", None) else None
    for broken in filter(None, (dead, proxy, stuck, unseen)):
        if broken.span.holds(violation.t) or _accounts_for(
            violation, broken.part_of, broken.part_of
        ):
            return broken.what
    return None


def _slowness(record: Record, kind: CheckKind | None, violation: Violation) -> str | None:
    """A slow machine makes things late. Only one that stands still can hide their order."""
    machine = machine_of(record)
    lost_s = machine.stalled_s if kind == "membership" else machine.lost_s
    if kind == "data" or not _accounts_for(violation, lost_s, machine.stalled_s):
        return None
    spans = merged(each.span for each in violation.occurrences)
    return machine.account_of(spans, sum(map(lost_s, spans)))


def _accounts_for(
    violation: Violation, lost_s: Callable[[Span], float], stalled_s: Callable[[Span], float]
) -> bool:
    """Whether the violation would have been within its bound, had that time not been lost."""
    accounted = 0.0
    for each in violation.occurrences:
        lost = (stalled_s if each.needs_stall else lost_s)(each.span)
        if each.excess_s is None:
            accounted += min(lost, each.amount)
        elif lost >= each.excess_s:
            accounted += each.amount
    return accounted > 0 and accounted >= violation.excess - 1e-9
