"""What the scenario and the harness did to the clusters, known by its effects."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from stress.model.record import Record, once_per_record
from stress.model.time import Span, without
from stress.record.effects import FAULTS, TRANSFER, Effects
from stress.record.events import Fault, FaultKind, Pod, Step

# An operator that lost its Lease exits when it finds out, and a standby takes over, this late.
LEASE_S = 15.0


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
    refusal: str = ""  # why it was refused

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)

    @property
    def label(self) -> str:
        return f"{self.kind} of {', '.join(self.pods)}" if self.pods else self.kind

    @property
    def is_crash(self) -> bool:
        """Whether it killed an operator that was free to come back at once, and to see all."""
        return self.effects.operator == "kills" and not (self.effects.calls and self.effects.lasts)

    @property
    def keeps_operator_away(self) -> bool:
        """Whether no call of the operator's gets through until it is healed."""
        return self.effects.calls == "stops" and self.effects.lasts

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
        refusal=next((event.detail for event in events if event.phase == "refused"), ""),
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
    """From when the operator's last pod went until another was Ready, unless a fault held it."""
    held = [fault.span for fault in fault_spans(record) if fault.keeps_operator_away]
    absences = (span for span, relieved in _operator_departures(record) if not relieved)
    return [left for span in absences for left in without([span], held)]


def _operator_replacements(record: Record) -> Iterator[HarnessAct]:
    """An operator does not delete its own pod: the harness or a drain replaced it."""
    for span, _ in _operator_departures(record):
        yield HarnessAct("replace the operator's pod", "", span, Effects(operator="kills"))


def _operator_departures(record: Record) -> Iterator[tuple[Span, bool]]:
    """For each pod that went, the time until another could act, and whether one stood by."""
    pods, gone = record.of(Pod, ""), set()
    ready: dict[str, bool] = {}
    for pod in pods:
        ready[pod.uid] = pod.ready
        if (pod.terminating or pod.gone) and pod.uid not in gone:
            gone.add(pod.uid)
            if record.begin.proxied and any(ready[uid] for uid in ready.keys() - gone):
                yield Span(pod.t, pod.t + LEASE_S), True
            else:
                successors = (p.t for p in pods if p.t >= pod.t and p.uid not in gone and p.ready)
                yield Span(pod.t, next(successors, record.duration)), False
