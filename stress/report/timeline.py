"""A scenario's record as the data that page/report.js draws."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise
from math import ceil
from typing import Any

from stress.checks import FaultSpan, Record, elections, fault_spans, member_lanes, write_gaps
from stress.model.calls import is_lease_call, result_of, title_of
from stress.model.cpu import busy_cores
from stress.model.gaps import longest_gap_s
from stress.model.machine import machine_of
from stress.model.operations import operations
from stress.record.events import ApiCall, Cgroup, Desired, Op, Pod, Stall, Step, Usage
from stress.record.summary import CheckResult
from stress.report.wording import fit_to_publish

Data = dict[str, Any]

# Below this, a gap is only the time between two writes of the load.
SHORTEST_GAP_MS = 100.0
# Over an hour's worth. Beyond it, the slowest of each few neighbours stands for them.
MOST_WRITES = 120_000
# Of one verb, kind and outcome, so that a hot loop hides no other call.
MOST_CALLS_ALIKE = 1000


def timeline(record: Record, findings: Sequence[CheckResult]) -> Data:
    moments: dict[float, list[str]] = defaultdict(list)
    for check in findings:
        if check.t is not None:
            moments[check.t].append(check.name)
    return {
        "end": max(record.duration, 1.0, *moments),
        "marks": [
            {"t": t, "label": fit_to_publish(", ".join(names))}
            for t, names in sorted(moments.items())
        ],
        "steps": _steps(record),
        "faults": [_fault(fault) for fault in fault_spans(record)],
        "stalls": [
            _span(stall.t, stall.end, "stall", f"{stall.source} stalled", stall.detail)
            for stall in _stalls(record)
        ],
        "operator": _operator(record),
        "calls": _calls(record),
        "clusters": [_cluster(record, name) for name in record.clusters],
        "cpu": _cpu(record),
    }


def _span(start: float, end: float, style: str, label: str, detail: str = "") -> Data:
    return {
        "t": round(start, 3),
        "end": round(end, 3),
        "style": style,
        "label": fit_to_publish(label),
        "detail": fit_to_publish(detail),
    }


def _stalls(record: Record) -> list[Stall]:
    """With the times in which the cluster was kept from the CPU for most of the time."""
    machine = machine_of(record)
    short = [each for each in machine.shortages if each.share >= 0.5]
    return [
        *machine.stalls,
        *(Stall(t=s.span.start, end=s.span.end, source="host", detail=s.detail) for s in short),
    ]


def _steps(record: Record) -> list[Data]:
    ends = {step.id: step.t for step in record.of(Step) if step.phase == "end"}
    return [
        _span(step.t, ends.get(step.id, record.duration), "step", step.name, step.cluster)
        for step in record.of(Step)
        if step.phase == "begin"
    ]


def _fault(fault: FaultSpan) -> Data:
    if fault.refused or fault.confirmed is None:
        label = f"{fault.label}, {'refused' if fault.refused else 'not confirmed'}"
        return _span(fault.start, fault.end, "undelivered", label, fault.detail)
    style = "crash" if fault.is_crash else "fault"
    return _span(fault.start, fault.end, style, fault.label, fault.detail)


def _operator(record: Record) -> list[Data]:
    """A span for each process, so that a restart shows even if no fault asked for it."""
    changes: dict[str, list[Pod]] = defaultdict(list)
    for pod in record.of(Pod, ""):
        seen = changes[pod.uid]
        if (
            not seen
            or pod.gone
            or (seen[-1].running, seen[-1].restarts) != (pod.running, pod.restarts)
        ):
            seen.append(pod)
    spans = []
    for pods in changes.values():
        ends = [*(pod.t for pod in pods[1:]), record.duration]
        for pod, end in zip(pods, ends, strict=True):
            if not pod.gone:
                state = "running" if pod.running else "down"
                spans.append(
                    _span(pod.t, end, state, state, f"{pod.name}, restarts: {pod.restarts}")
                )
    return spans


def _calls(record: Record) -> Data | None:
    if not record.begin.proxied:
        return None
    alike: dict[tuple[str, str, str], list[ApiCall]] = defaultdict(list)
    for call in record.of(ApiCall):
        if call.fault or not (call.succeeded and is_lease_call(call)):
            style = "injected" if call.fault else "written" if call.succeeded else "failed"
            alike[style, call.verb, call.kind].append(call)
    lanes: dict[str, list[list[ApiCall]]] = {"written": [], "failed": [], "injected": []}
    for (style, *_), calls in alike.items():
        lanes[style] += _grouped(calls)
    return {style: _call_lane(groups) for style, groups in lanes.items()}


def _grouped(calls: list[ApiCall]) -> list[list[ApiCall]]:
    """By time and not by number, so that a lone call keeps its place beside a burst."""
    if len(calls) <= MOST_CALLS_ALIKE:
        return [[call] for call in calls]
    width_s = (calls[-1].t - calls[0].t) / MOST_CALLS_ALIKE or 1.0
    return [list(group) for _, group in groupby(calls, key=lambda call: call.t // width_s)]


def _call_lane(groups: list[list[ApiCall]]) -> Data:
    groups = sorted(groups, key=lambda group: group[0].t)
    firsts = [group[0] for group in groups]
    return {
        "t": _increments(call.t for call in firsts),
        "more": [len(group) - 1 for group in groups],
        "detail": _interned(f"{title_of(call)}: {result_of(call)}" for call in firsts),
    }


def _cluster(record: Record, cluster: str) -> Data:
    ops = operations(record, cluster)
    return {
        "name": fit_to_publish(cluster),
        "lanes": [
            {
                "name": fit_to_publish(pod),
                "spans": [
                    _span(s.start, s.end, s.state, s.state, f"id {s.member_id}") for s in lane
                ],
            }
            for pod, lane in member_lanes(record, cluster).items()
        ],
        "elections": [
            _span(
                each.t,
                each.t,
                "election" if each.planned else "unplanned",
                f"{each.leader} leads term {each.term}",
                each.why if each.planned else f"unplanned: {each.why}",
            )
            for each in elections(record, cluster)
        ],
        "acked": _writes(_slowest(ops.acked)),
        "unacked": _unacked(_slowest(sorted([*ops.unknown, *ops.refused], key=lambda op: op.t))),
        "gaps": _gaps(record, cluster),
    }


def _slowest(ops: list[Op]) -> list[Op]:
    size = ceil(len(ops) / MOST_WRITES)
    if size <= 1:
        return ops
    groups = (ops[first : first + size] for first in range(0, len(ops), size))
    return [max(group, key=lambda op: op.end - op.t) for group in groups]


def _writes(ops: list[Op]) -> Data:
    return {
        "t": _increments(op.t for op in ops),
        "ms": [round((op.end - op.t) * 1000, 1) for op in ops],
    }


def _unacked(ops: list[Op]) -> Data:
    reasons = (f"{op.outcome} at {op.pod}: {op.error}".removesuffix(": ") for op in ops)
    return _writes(ops) | {"detail": _interned(reasons)}


def _gaps(record: Record, cluster: str) -> Data:
    timers = (each.election_timeout_ms for each in record.of(Desired, cluster))
    least_budget_ms = min(timers) * record.begin.planned_gap_timeouts
    longest_ms = (longest_gap_s(record, cluster) or 0) * 1000
    gaps = write_gaps(record, cluster, min(SHORTEST_GAP_MS, least_budget_ms, longest_ms) - 1e-3)
    details = (
        "\n".join(
            filter(None, [gap.step and f"during {gap.step}", gap.reason, gap.stall, gap.last_write])
        )
        for gap in gaps
    )
    return {
        "t": _increments(gap.start for gap in gaps),
        "ms": [round(gap.ms, 1) for gap in gaps],
        "budget_ms": [round(gap.budget_ms) for gap in gaps],
        "over": [int(gap.verdict != "pass") for gap in gaps],
        "detail": _interned(details),
    }


def _cpu(record: Record) -> Data | None:
    """Over the windows that `peak_busy_cores` is taken from, so that chart and table agree."""
    windows = list(busy_cores(record))
    if not windows:
        return None
    cores = {"node": [round(busy, 2) for _, busy in windows]}
    for role in ("etcd", "operator", "hog"):
        if used := _cpu_s_by_time(record, role):
            cores[role] = [
                round((used[end] - used[start]) / (end - start), 2) for (start, end), _ in windows
            ]
    # Windows overlap, so each is drawn around its middle.
    middles = [(start + end) / 2 for (start, end), _ in windows]
    between = ((one + following) / 2 for one, following in pairwise(middles))
    edges = [windows[0][0].start, *between, windows[-1][0].end]
    return {"budget": record.begin.cpus, "t": _increments(edges), "cores": cores}


def _cpu_s_by_time(record: Record, role: str) -> dict[float, float]:
    groups = {each.group for each in record.of(Cgroup) if each.role == role}
    latest: dict[str, float] = {}
    total, totals = 0.0, {}
    for sample in record.of(Usage) if groups else ():
        for group in groups.intersection(sample.cpu_s):
            total += sample.cpu_s[group] - latest.get(group, 0.0)
            latest[group] = sample.cpu_s[group]
        totals[sample.t] = total
    return totals


def _increments(times: Iterable[float]) -> list[int]:
    """Milliseconds since the time before, which take a third of the room."""
    return [now - before for before, now in pairwise([0, *(round(t * 1000) for t in times)])]


def _interned(texts: Iterable[str]) -> Data:
    numbers: dict[str, int] = {}
    which = [numbers.setdefault(text, len(numbers)) for text in texts]
    return {"texts": [fit_to_publish(text) for text in numbers], "which": which}
