"""What the scenario and the harness did to the clusters, known by its effects."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from stress.model.record import Record, once_per_record
from stress.model.time import Span
from stress.record.effects import FAULTS, TRANSFER, Effects
from stress.record.events import Fault, FaultKind, Pod, Step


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
    effects: Effects = Effects()  # noqa: RUF009 (it is frozen)

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)

    @property
    def label(self) -> str:
        return f"{self.kind} of {', '.join(self.pods)}" if self.pods else self.kind

    def deleted(self, plural: str) -> str | None:
        """The name of the object of this kind that it deleted."""
        kind, _, name = self.detail.partition("/")
        return name if self.effects.deletes_object and kind == plural else None


@dataclass(frozen=True, slots=True)
class HarnessAct:
    """Something that the harness did which is no fault, such as redeploying the operator."""

    name: str
    cluster: str
    span: Span
    effects: Effects


def fault_spans(record: Record) -> list[FaultSpan]:
    phases_by_id: dict[int, list[Fault]] = defaultdict(list)
    for event in record.of(Fault):
        phases_by_id[event.id].append(event)
    return [_fault_span(record, events) for events in phases_by_id.values()]


def _fault_span(record: Record, events: list[Fault]) -> FaultSpan:
    first, when = events[0], {event.phase: event.t for event in reversed(events)}
    effects = first.effects or FAULTS.get(first.kind, Effects())
    pods = tuple(dict.fromkeys(pod for event in events for pod in event.pods))
    if effects.deletes_object and first.detail.startswith("pods/"):
        effects, pods = FAULTS["delete_pod"], (first.detail.removeprefix("pods/"),)
    return FaultSpan(
        id=first.id,
        kind=first.kind,
        cluster=first.cluster,
        pods=pods,
        start=first.t,
        end=when.get("refused", when.get("end", record.duration)),
        confirmed=when.get("confirmed"),
        refused="refused" in when,
        ended="end" in when,
        detail="; ".join(dict.fromkeys(event.detail for event in events if event.detail)),
        effects=effects,
    )


def faults_on(record: Record, cluster: str) -> list[FaultSpan]:
    """Those that may have had an effect. An unconfirmed one is the `faults` check's to report."""
    return [
        each for each in fault_spans(record) if each.cluster in ("", cluster) and not each.refused
    ]


@once_per_record
def harness_acts(record: Record) -> list[HarnessAct]:
    ends = {step.id: step.t for step in record.of(Step) if step.phase == "end"}
    return [
        HarnessAct(step.name, step.cluster, Span(step.t, ends.get(step.id, record.duration)), does)
        for step in record.of(Step)
        if step.phase == "begin" and (does := _effects_of(step))
    ] + list(_operator_replacements(record))


def _effects_of(step: Step) -> Effects | None:
    # The first records have no effects, and name a transfer only in words.
    return step.effects or (TRANSFER if step.name.startswith("move leadership to ") else None)


def operator_absences(record: Record) -> list[Span]:
    """From when the operator's pod went until another was Ready."""
    return [act.span for act in _operator_replacements(record)]


def _operator_replacements(record: Record) -> Iterator[HarnessAct]:
    """An operator does not delete its own pod: the harness or a drain replaced it."""
    pods, gone = record.of(Pod, ""), set()
    for pod in pods:
        if (pod.terminating or pod.gone) and pod.uid not in gone:
            gone.add(pod.uid)
            successors = (p.t for p in pods if p.t >= pod.t and p.uid not in gone and p.ready)
            span = Span(pod.t, next(successors, record.duration))
            yield HarnessAct("replace the operator's pod", "", span, Effects(operator="kills"))
