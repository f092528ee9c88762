"""Whether each fault was delivered."""

from stress.checks.results import Results, count, inconclusive, of_kind, passed
from stress.model.faults import FaultSpan, fault_spans
from stress.model.history import history_of, quorum
from stress.model.record import Record
from stress.record.events import Expectation


@of_kind("evidence")
def faults(record: Record) -> Results:
    spans = fault_spans(record)
    for fault in spans:
        if fault.confirmed is None and not fault.refused:
            why = f" ({fault.detail})" if fault.detail else ""
            yield inconclusive(f"the {fault.label} was begun but never confirmed{why}", fault.start)
    if not spans:
        return
    refused = sum(fault.refused for fault in spans)
    if refused == len(spans) and not any(_refusal_is_a_result(record, each) for each in spans):
        yield inconclusive(f"no fault was delivered: {_refusal(spans[0])}", spans[0].start)
    yield passed(f"{count(len(spans) - refused, 'fault')} delivered, {refused} refused")


def _refusal(fault: FaultSpan) -> str:
    if fault.effects.calls:
        return f"the {fault.label} was refused" + (f" ({fault.refusal})" if fault.refusal else "")
    return (
        f"the {fault.label} was refused with a voter to spare. "
        "If the refusal is the point, follow it with `etcd.expect`"
    )


def _refusal_is_a_result(record: Record, fault: FaultSpan) -> bool:
    """Whether the scenario went on to judge it, or it kept a voter that quorum needed."""
    if fault.effects.calls:  # the operator was put to no test
        return False
    if any(each.t >= fault.start for each in record.of(Expectation)):
        return True
    history = history_of(record, fault.cluster)
    voters = history.voters_at(fault.start)
    others = (history.pod_at(v.pod, fault.start) for v in voters if v.pod not in fault.pods)
    ready = sum(pod.ready and not pod.terminating for pod in others if pod)
    return ready < quorum(len(voters))
