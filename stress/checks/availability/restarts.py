"""Whether anything restarted that had no reason to, or more often than its reason called for."""

from stress.checks.results import (
    Findings,
    Occurrence,
    Violation,
    count,
    for_each_cluster,
    inconclusive,
    of_kind,
    passed,
)
from stress.checks.totals import too_many
from stress.model.excuses import CLUSTER, excuses, for_operator_restarts, left_unexcused
from stress.model.faults import LEASE_S, operator_absences
from stress.model.history import history_of
from stress.model.record import Record
from stress.model.stops import Stop, member_stops, operator_restarts
from stress.model.time import Span
from stress.record.events import Pod

# A process that stands still for this long can lose its Lease, or fail its liveness probe.
FATAL_STALL_S = 10.0


@of_kind("availability")
def restarts(record: Record) -> Findings:
    yield from _of_members(record)
    if record.clusters and record.begin.has_operator:
        yield from _of_the_operator(record)


def _violation(stop: Stop, subject: str, why: str) -> Violation:
    if stop.deleted and stop.call:
        verb = "deleted" if stop.call.verb.startswith("delete") else "evicted"
        return Violation(f"pod {subject} was {verb} by the operator {why}", stop.call.t)
    if stop.deleted:
        return Violation(f"pod {subject} was deleted {why}", stop.t)
    code = stop.pod.last_exit_code
    exited = "" if code is None else f" after exit code {code}"
    what = f"{subject} restarted{exited} ({count(stop.pod.restarts, 'restart')} so far) {why}"
    before = Span(stop.when.earliest - LEASE_S, stop.when.latest)
    stalled = Occurrence(before, 1, FATAL_STALL_S, needs_stall=True)
    starved = Occurrence(before, 1, max(FATAL_STALL_S, before.seconds / 2))
    return Violation(what, stop.t, (stalled, starved), 1)


@for_each_cluster
def _of_members(record: Record, cluster: str) -> Findings:
    if not history_of(record, cluster).pods:
        yield inconclusive("no member's pod was seen")
    stops, limits = member_stops(record, cluster), record.begin
    for stop in stops:
        if stop.cause is None:
            why = "with no fault, rollout or membership change to explain it"
            yield _violation(stop, stop.pod.name, why)
    # A rollout has one turn for each pod already. The other causes last, and could hide any number.
    deleted = [stop for stop in stops if stop.deleted and stop.cause not in (None, "rollout")]
    offered = [each for each in excuses(record, cluster) if each.allows == "new pod"]
    left = left_unexcused([(stop.pod.name, stop.when.span) for stop in deleted], offered)
    extra = [Occurrence(deleted[index].when.span, 1, FATAL_STALL_S) for index in left]
    what = "pods were deleted beyond what faults and removals called for,"
    yield from too_many(what, extra, limits.spare_pods, limits.pods_per_minute)
    yield passed(f"{len(stops)} restarted or deleted, none unexplained")


def _of_the_operator(record: Record) -> Findings:
    if not record.of(Pod, ""):
        yield inconclusive("the operator's pod was never seen")
    end = max(history_of(record, cluster).end for cluster in record.clusters)
    for span in operator_absences(record):
        if (seconds := min(span.end, end) - span.start) > 2 * record.begin.recovery_s:
            yield inconclusive(
                f"no operator ran for {seconds:.0f} s after its pod went", span.start
            )
    stops = operator_restarts(record)
    things = [(CLUSTER, stop.when.span) for stop in stops]
    for index in left_unexcused(things, list(for_operator_restarts(record))):
        why = "with no injected crash or API outage to explain it"
        yield _violation(stops[index], f"the operator {stops[index].pod.name}", why)
