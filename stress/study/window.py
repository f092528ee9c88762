"""Figures over one measured span of a record, with set-up and recovery left out. Pure."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from math import ceil, inf

from stress.checks import Record, elections
from stress.model.faults import faults_on
from stress.model.machine import machine_of
from stress.model.operations import operations
from stress.model.time import Span, covered_s
from stress.record.events import Cgroup, ObjectOp, Op, Settled, Stall, Step, Usage

# The steps that mark a window.
IDLE = "measure idle"
HOG = "measure beside the hog"
LIGHT = "measure beside the light neighbour"
LIMITED = "measure under the limit"
SLOW_DISK = "measure on the slow disk"
GROWTH = "measure growth"

# Writes sent this close to a window's end are left out: they had no time to finish.
GRACE_S = 0.5
LEAST_SHARE_SENT = 0.9


def at_rate(rate: int) -> str:
    return f"measure at {rate} a second"


class Unmeasured(Exception):
    """The record can't support these figures, and the message says why."""


@dataclass(frozen=True)
class Window:
    record: Record
    span: Span

    @classmethod
    def of_step(cls, record: Record, name: str) -> "Window":
        """Its last time, if a spoiled step was taken again."""
        marks = [step.t for step in record.of(Step) if step.name == name]
        if not marks or len(marks) % 2 or marks[-1] - marks[-2] <= GRACE_S:
            raise Unmeasured(f'the step "{name}" was not completed')
        window = cls(record, Span(*marks[-2:]))
        stalls = (Span(each.t, each.end) for each in record.of(Stall) if each.source == "observer")
        if covered_s(window.span, stalls) > window.seconds / 2:
            raise Unmeasured(f'the observer stood still for most of "{name}"')
        if machine_of(record).crowded_s(window.span) > window.seconds / 3:
            raise Unmeasured(f'other processes took a third of the budget in "{name}"')
        return window

    @property
    def seconds(self) -> float:
        return self.span.end - self.span.start

    def require_fault(self, kind: str, cluster: str) -> float:
        """Return when it began."""
        for fault in faults_on(self.record, cluster):
            if (
                fault.kind == kind
                and fault.confirmed is not None
                and fault.confirmed <= self.span.start
                and fault.end >= self.span.end
            ):
                return fault.start
        raise Unmeasured(f"the fault {kind} was not seen to be in force")

    def writes(self, cluster: str) -> dict[str, float]:
        """A write that the window did not see acknowledged takes for ever, whatever came later."""
        ops, (start, end) = operations(self.record, cluster), (self.span.start, self.span.end)
        if not ops.complete:
            raise Unmeasured("operations are missing from the record")
        objects = [op for op in self.record.of(ObjectOp, cluster) if op.kind != "get"]
        latencies = self._latencies_ms([*ops.acked, *ops.unknown, *ops.refused, *objects])
        if not latencies:
            raise Unmeasured("no write was sent")
        acks = [t for t in ops.ack_times if start <= t <= end]
        changes = sum(op.outcome == "ok" and op.done and start <= op.end <= end for op in objects)
        return {
            "writes": (len(acks) + changes) / self.seconds,
            "p50": latencies[ceil(len(latencies) * 0.5) - 1],
            "p99": latencies[ceil(len(latencies) * 0.99) - 1],
            "gap": max(b - a for a, b in pairwise([start, *acks, end])) * 1000,
        }

    def p99_at(self, cluster: str, rate: int) -> float:
        """Of the workload's requests, reads too."""
        latencies = self._latencies_ms(self.record.of(ObjectOp, cluster))
        p99 = latencies[ceil(len(latencies) * 0.99) - 1] if latencies else 0.0
        if len(latencies) < LEAST_SHARE_SENT * rate * (self.seconds - GRACE_S) and p99 < inf:
            raise Unmeasured(f"the observer could not send {rate} requests a second")
        return p99

    def _latencies_ms(self, ops: Iterable[Op | ObjectOp]) -> list[float]:
        start, end = self.span.start, self.span.end
        return sorted(
            (op.end - op.t) * 1000 if op.outcome == "ok" and op.end <= end else inf
            for op in ops
            if start <= op.t <= end - GRACE_S
        )

    def elections(self, cluster: str, *, until_settled: bool = False) -> int:
        """Starved members can't report an election until they have recovered."""
        end = self.span.end
        if until_settled:
            end = next((e.t for e in self.record.of(Settled, cluster) if e.t >= end), inf)
        return sum(self.span.start <= each.t <= end for each in elections(self.record, cluster))

    def groups(self, role: str, cluster: str = "") -> dict[str, Cgroup]:
        """Each group's last description up to the window's end."""
        described = (each for each in self.record.of(Cgroup) if each.t <= self.span.end)
        return {g.group: g for g in described if g.role == role and cluster in ("", g.cluster)}

    def rate(
        self, groups: Collection[str], counter: Callable[[Usage], Mapping[str, float]]
    ) -> float | None:
        """How fast the groups' counters rose together. None if none of them has the counter."""
        samples = self._samples()
        last = {g: value for each in samples for g, value in counter(each).items() if g in groups}
        risen = sum(value - counter(samples[0]).get(group, 0.0) for group, value in last.items())
        return risen / (samples[-1].t - samples[0].t) if last else None

    def cores(self, groups: Collection[str]) -> float | None:
        return self.rate(groups, lambda sample: sample.cpu_s)

    def peak_mib(self, groups: Collection[str]) -> float | None:
        sums = (sum(each.memory.get(group, 0) for group in groups) for each in self._samples())
        return max(sums) / 2**20 or None

    def _samples(self) -> list[Usage]:
        samples = [each for each in self.record.of(Usage) if self.span.holds(each.t)]
        if len(samples) < 2:
            raise Unmeasured("the cgroups were not sampled")
        return samples
