"""A scenario's figures, over all of its clusters. What was not measured is None.

A scenario's own measures join them under their own names.
"""

from collections.abc import Callable, Iterable, Mapping
from math import ceil

from stress.checks.data.durability import audit
from stress.model.calls import is_lease_call
from stress.model.cpu import busy_cores
from stress.model.elections import elections
from stress.model.faults import fault_spans
from stress.model.gaps import longest_gap_s
from stress.model.history import history_of
from stress.model.operations import operations
from stress.model.record import Record
from stress.record.events import ApiCall, ApiReads, Cgroup, Measure, ObjectOp, Settled, Usage

Metrics = dict[str, float | None]


def measure(record: Record) -> Metrics:
    metrics = {
        "time_to_healthy_s": _time_to_healthy_s(record),
        **_writes(record),
        **_workload(record),
        **_elections(record),
        **_crashes(record),
        **_calls(record),
        **_resources(record),
    }
    rounded = {name: None if value is None else round(value, 4) for name, value in metrics.items()}
    return rounded | {each.name: each.value for each in record.of(Measure)}


def _largest(values: Iterable[float | None]) -> float | None:
    return max((value for value in values if value is not None), default=None)


def _time_to_healthy_s(record: Record) -> float | None:
    if not record.clusters:
        return None
    history = history_of(record, record.clusters[0])
    waits = history.of(Settled)
    return waits[0].t - history.desired.times[0] if waits and waits[0].ok else None


def _loaded(record: Record) -> list[str]:
    return [cluster for cluster in record.clusters if history_of(record, cluster).loads]


def _writes(record: Record) -> Metrics:
    clusters = _loaded(record)
    ops = [operations(record, cluster) for cluster in clusters]
    audits = [audit(record, cluster) for cluster in clusters]
    latencies = sorted(op.end - op.t for each in ops for op in each.acked)
    unfinished = sum(len(each.unknown) + len(each.refused) for each in ops)
    lost = sum(len(each.lost) for each in audits)
    gap_s = _largest(longest_gap_s(record, cluster) for cluster in clusters)

    return {
        "longest_write_gap_ms": None if gap_s is None else gap_s * 1000,
        "acked_writes": len(latencies) if clusters else None,
        "lost_writes": lost if lost or (audits and all(a.finished for a in audits)) else None,
        # These failed, or had no answer.
        "unfinished_writes": unfinished if clusters else None,
        "write_p50_ms": _percentile_ms(50, latencies, unfinished),
        "write_p99_ms": _percentile_ms(99, latencies, unfinished),
    }


def _percentile_ms(percent: int, latencies: list[float], unfinished: int) -> float | None:
    """A request that never ended is slower than any that did."""
    rank = ceil((len(latencies) + unfinished) * percent / 100)
    return latencies[rank - 1] * 1000 if 0 < rank <= len(latencies) else None


def _workload(record: Record) -> Metrics:
    """The objects' requests that one cluster served each second, and their latency."""
    ops = record.of(ObjectOp)
    latencies = sorted(op.end - op.t for op in ops if op.outcome == "ok")
    seconds = sum(s.seconds for name in _loaded(record) for s in history_of(record, name).loads)
    return {
        "workload_served_per_s": len(latencies) / seconds if ops and seconds else None,
        "workload_p99_ms": _percentile_ms(99, latencies, len(ops) - len(latencies)),
    }


def _elections(record: Record) -> Metrics:
    watched = [name for name in _loaded(record) if history_of(record, name).leaders.changes]
    held = [each for cluster in watched for each in elections(record, cluster)]
    return {
        "elections": len(held) if watched else None,
        "unplanned_elections": sum(not each.planned for each in held) if watched else None,
    }


def _crashes(record: Record) -> Metrics:
    """Confirmed crashes of the operator. Recovery is None if progress never followed one."""
    spans = fault_spans(record)
    crashes = [f for f in spans if f.is_crash and f.confirmed is not None]
    recoveries: list[float | None] = []
    for crash in crashes:
        progress: list[float] = []
        for cluster in [crash.cluster] if crash.cluster else record.clusters:
            history = history_of(record, cluster)
            progress += history.settled_times
            earlier = None
            for t, members in history.members.changes:
                # A member that only starts is the kubelet's progress, not the operator's.
                if (roles := {(member.id, member.learner) for member in members}) != earlier:
                    progress.append(t)
                earlier = roles
        waits = (t - crash.end for t in progress if crash.ended and t >= crash.end)
        recoveries.append(min(waits, default=None))
    return {
        "crashes_delivered": len(crashes) if record.duration else None,
        "crash_recovery_s": None if None in recoveries else _largest(recoveries),
    }


def _calls(record: Record) -> Metrics:
    calls = [call for call in record.of(ApiCall) if not is_lease_call(call)]
    counts: Metrics = {
        # Those outside may be for any scenario that ran at the time.
        "api_writes": sum(c.is_write and c.succeeded and not c.outside for c in calls),
        "api_failed_calls": sum(not c.succeeded and not c.fault for c in calls),
        "api_reads": max((each.count for each in record.of(ApiReads)), default=0),
    }
    return counts if record.begin.proxied else dict.fromkeys(counts)


def _resources(record: Record) -> Metrics:
    samples = record.of(Usage)
    roles: dict[str, str] = {"node": "node"} | {each.group: each.role for each in record.of(Cgroup)}

    def totals(field: Callable[[Usage], Mapping[str, float]]) -> dict[str, float]:
        """By role. A group's last sample stands after it has gone."""
        last: dict[str, float] = {}
        for sample in samples:
            last.update(field(sample))
        return by_role(last)

    def by_role(values: Mapping[str, float]) -> dict[str, float]:
        sums: dict[str, float] = {}
        for group, value in values.items():
            # With several nodes, "node" is already their sum.
            if (role := roles.get(group)) and (role != "node" or group == "node"):
                sums[role] = sums.get(role, 0) + value
        return sums

    cpu = totals(lambda sample: sample.cpu_s)
    throttled = dict.fromkeys(cpu, 0.0) | totals(lambda sample: sample.throttled_s)
    pressure = totals(lambda sample: sample.pressure_s)
    memory = [by_role(sample.memory) for sample in samples]
    metrics: Metrics = {"peak_busy_cores": _largest(cores for _, cores in busy_cores(record))}
    for role in ("etcd", "operator", "node"):
        metrics[f"{role}_cpu_s"] = cpu.get(role)
        metrics[f"{role}_peak_memory_bytes"] = _largest(each.get(role) for each in memory)
        metrics[f"{role}_throttled_s"] = throttled.get(role)
        metrics[f"{role}_pressure_s"] = pressure.get(role)
    watched = "observer" in cpu and samples[-1].t > 0
    # A mean, for all scenarios that ran at the time: they share one observer.
    metrics["observer_cpu_cores"] = cpu["observer"] / samples[-1].t if watched else None
    return metrics
