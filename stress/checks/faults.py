"""The faults that a scenario injected, and whether each was delivered."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from stress.checks.history import history_of, quorum
from stress.checks.record import Record
from stress.checks.results import Results, count, inconclusive, passed
from stress.checks.timeline import Span
from stress.record.events import Expectation, Fault, FaultKind

GRACEFUL_FAULTS = frozenset({"evict", "delete_pod"})
MEMBER_FAULTS = GRACEFUL_FAULTS | {"kill", "pause", "hold_down", "wipe", "partition"}
OPERATOR_FAULTS = frozenset(
    {"operator_crash", "operator_stall", "partition_operator", "api_outage"}
)


@dataclass(frozen=True, slots=True, kw_only=True)
class FaultSpan:
    id: int
    kind: FaultKind
    cluster: str  # empty when it bears on all
    pods: tuple[str, ...]
    start: float
    end: float  # the record's end, if it was never undone
    confirmed: float | None  # when
    refused: bool
    ended: bool
    detail: str

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)

    @property
    def label(self) -> str:
        return f"{self.kind} of {', '.join(self.pods)}" if self.pods else self.kind


def fault_spans(record: Record) -> list[FaultSpan]:
    phases_by_id: dict[int, list[Fault]] = defaultdict(list)
    for event in record.of(Fault):
        phases_by_id[event.id].append(event)
    spans = []
    for events in phases_by_id.values():
        first, when = events[0], {event.phase: event.t for event in reversed(events)}
        spans.append(
            FaultSpan(
                id=first.id,
                kind=first.kind,
                cluster=first.cluster,
                pods=tuple(dict.fromkeys(pod for event in events for pod in event.pods)),
                start=first.t,
                end=when.get("refused", when.get("end", record.duration)),
                confirmed=when.get("confirmed"),
                refused="refused" in when,
                ended="end" in when,
                detail="; ".join(dict.fromkeys(event.detail for event in events if event.detail)),
            )
        )
    return spans


def faults_on(record: Record, cluster: str, kinds: Collection[str]) -> list[FaultSpan]:
    """Those that may have had an effect. An unconfirmed one is `faults`' to report."""
    return [
        fault
        for fault in fault_spans(record)
        if fault.kind in kinds and fault.cluster in ("", cluster) and not fault.refused
    ]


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
        yield inconclusive(
            f"no fault was delivered: the {spans[0].label} was refused with a voter to spare. "
            "If the refusal is the point, follow it with `etcd.expect`",
            spans[0].start,
        )
    yield passed(f"{count(len(spans) - refused, 'fault')} delivered, {refused} refused")


def _refusal_is_a_result(record: Record, fault: FaultSpan) -> bool:
    """Whether the scenario went on to judge it, or it kept a voter that quorum needed."""
    if any(each.t >= fault.start for each in record.of(Expectation)):
        return True
    history = history_of(record, fault.cluster)
    voters = history.voters_at(fault.start)
    others = (history.pod_at(v.pod, fault.start) for v in voters if v.pod not in fault.pods)
    ready = sum(pod.ready and not pod.terminating for pod in others if pod)
    return ready < quorum(len(voters))
