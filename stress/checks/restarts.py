"""Whether anything restarted that had no reason to."""

from stress.checks.faults import fault_spans
from stress.checks.history import history_of
from stress.checks.record import Record
from stress.checks.results import Results, count, failed, for_each_cluster, inconclusive, passed
from stress.checks.stops import KUBELET_LAG_S, Stop, member_stops, pod_stops
from stress.record.events import Pod

# An operator that lost its Lease in a fault exits when it finds out, which may be afterwards.
LEASE_S = 15.0
# A slow reconcile or a member out of reach costs an operator neither its process nor its Lease.
FATAL_TO_THE_OPERATOR = frozenset({"operator_crash", "api_outage"})


def restarts(record: Record) -> Results:
    yield from _of_members(record)
    if record.clusters:
        yield from _of_the_operator(record)


def _what_happened(stop: Stop) -> str:
    if stop.deleted:
        return f"pod {stop.pod.name} was deleted"
    code = stop.pod.last_exit_code
    exited = "" if code is None else f" after exit code {code}"
    return f"{stop.pod.name} restarted{exited} ({count(stop.pod.restarts, 'restart')} so far)"


@for_each_cluster
def _of_members(record: Record, cluster: str) -> Results:
    if not history_of(record, cluster).pods:
        yield inconclusive("no member's pod was seen")
    stops = member_stops(record, cluster)
    for stop in stops:
        if stop.cause is None:
            why = "with no fault, rollout or membership change to explain it"
            yield failed(f"{_what_happened(stop)} {why}", stop.t)
    yield passed(f"{len(stops)} restarted or deleted, none unexplained")


def _of_the_operator(record: Record) -> Results:
    if not record.of(Pod, ""):
        yield inconclusive("the operator's pod was never seen")
    faults = [fault for fault in fault_spans(record) if fault.kind in FATAL_TO_THE_OPERATOR]
    end = max(history_of(record, cluster).end for cluster in record.clusters)
    # The operator outlives scenarios, so the restarts that it came with are not this one's.
    for stop in pod_stops(record.of(Pod, ""), count_earlier_restarts=False):
        # An operator does not delete its own pod: the harness or a drain replaced it.
        if stop.deleted or stop.t > end:
            continue
        if not any(f.start <= stop.t <= f.end + LEASE_S + KUBELET_LAG_S for f in faults):
            why = "with no injected crash or API outage to explain it"
            yield failed(f"the operator {_what_happened(stop)} {why}", stop.t)
