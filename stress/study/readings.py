"""One trial's record to its figures. Pure."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import inf
from statistics import fmean, median

from stress.checks import Record, elections, fault_spans, write_gaps
from stress.model.cpu import busy_cores
from stress.model.history import history_of
from stress.model.operations import operations
from stress.model.time import Span
from stress.record.events import Measure, Step, Verdict
from stress.record.summary import worst
from stress.study.figures import (
    DELAY,
    MOST_GROWTH_S,
    RATES,
    RECONCILES,
    RIDDEN_OUT,
    WEIGHTS_KEPT,
    p99_at,
)
from stress.study.plan import BURST_SIZE, Trial
from stress.study.window import (
    GROWTH,
    HOG,
    IDLE,
    LIGHT,
    LIMITED,
    SLOW_DISK,
    Unmeasured,
    Window,
    at_rate,
)

FOOTPRINT_ARMS = ("1 member", "3 members")


@dataclass
class Reading:
    values: list[tuple[str, str, float]] = field(default_factory=list)  # arm, figure, value
    cgroups: set[str] = field(default_factory=set)  # the members' class and share
    member_cpu_s: dict[str, dict[str, float]] = field(default_factory=dict)  # by cluster and pod
    omissions: list[str] = field(default_factory=list)  # why figures are missing

    def add(self, arm: str, figures: Mapping[str, float | None], prefix: str = "") -> None:
        self.values += [(arm, prefix + key, v) for key, v in figures.items() if v is not None]

    @contextmanager
    def if_measured(self) -> Iterator[None]:
        try:
            yield
        except Unmeasured as why:
            if str(why) not in self.omissions:
                self.omissions.append(str(why))


def read(trial: Trial, record: Record) -> Reading:
    reading = Reading()
    with reading.if_measured():
        if not record.clusters:
            raise Unmeasured("no cluster was created")
        _READERS[trial.part](reading, trial, record)
    return reading


def _times(value: float | None, factor: float) -> float | None:
    return None if value is None else value * factor


def _request(reading: Reading, trial: Trial, record: Record) -> None:
    cluster = record.clusters[0]
    for prefix, step in (("idle_", IDLE), ("light_", LIGHT), ("hog_", HOG)):
        if step == LIGHT and not trial.rate:
            continue  # it was planned before there was one
        with reading.if_measured():
            window = Window.of_step(record, step)
            members = window.groups("etcd", cluster)
            classes = {group.qos for group in members.values()}
            if classes != {"Burstable" if trial.request_m else "BestEffort"}:
                found = ", ".join(sorted(classes)) or "unknown"
                raise Unmeasured(f"the request did not take effect: the members' class is {found}")
            if step != IDLE:
                window.require_fault("hog", cluster)
            if step != IDLE and trial.v2_weights:
                _require_weights(window)
            if step == HOG or not trial.v2_weights:
                reading.cgroups |= {
                    f"{g.qos}, "
                    + (f"{g.shares} shares" if g.weight is None else f"weight {g.weight}")
                    for g in members.values()
                }
            pressure = window.rate(members, lambda sample: sample.pressure_s)
            figures = {
                **window.writes(cluster),
                "elections": window.elections(cluster, until_settled=step != IDLE),
                "cpu": _times(window.cores(members), 1000),
                "pressure": _times(pressure, 100 / len(members)),
                "own_cpu": _times(window.cores(window.groups("hog")), 1000)
                if step == HOG
                else None,
            }
            reading.add(trial.arm, figures, prefix)


def _require_weights(window: Window) -> None:
    marks = (m for m in window.record.of(Measure) if m.name == WEIGHTS_KEPT)
    if not next((mark.value for mark in marks if mark.t >= window.span.end), 0):
        raise Unmeasured("the kubelet set the shares back during a window")


def _limit(reading: Reading, trial: Trial, record: Record) -> None:
    window, cluster = Window.of_step(record, LIMITED), record.clusters[0]
    members = window.groups("etcd", cluster)
    limits = {round((group.quota_cores or 0) * 1000) for group in members.values()}
    # A pod's limit is the sum of those of its containers.
    if not limits or any(m < trial.limit_m or bool(m) != bool(trial.limit_m) for m in limits):
        raise Unmeasured(f"the members' limits are {sorted(limits)} millicores, not as asked")
    reading.cgroups |= {f"limit {m}m" if m else "no limit" for m in limits}
    throttled = window.rate(members, lambda sample: sample.throttled_s) or 0.0
    figures = {
        **window.writes(cluster),
        "elections": window.elections(cluster),
        "cpu": _times(window.cores(members), 1000),
        "throttled": throttled * 100 / len(members),
    }
    reading.add(trial.arm, figures, "limit_")


def _capacity(reading: Reading, trial: Trial, record: Record) -> None:
    """A step that could not be measured leaves the capacity unknown, unless the last was over.

    At a low rate one pause puts a p99 over the bound, so a higher step that holds outweighs it.
    """
    tried = {step.name for step in record.of(Step)}
    held, is_over = 0, False
    with reading.if_measured():
        for rate in RATES:
            if is_over and at_rate(rate) not in tried:
                break
            p99 = Window.of_step(record, at_rate(rate)).p99_at(record.clusters[0], rate)
            reading.add(trial.arm, {p99_at(rate): p99})
            is_over = p99 > trial.bound_ms
            held = held if is_over else rate
    if is_over or held == RATES[-1]:
        reading.add(trial.arm, {"capacity": held})


def _profile(reading: Reading, trial: Trial, record: Record) -> None:
    measured = {each.name: each.value for each in record.of(Measure)}
    for profile, cluster in zip(trial.profiles, record.clusters, strict=False):
        reading.add(profile, {RIDDEN_OUT: measured.get(f"{RIDDEN_OUT} {profile}")})
        with reading.if_measured():
            reading.add(profile, {"failover": _failover_ms(record, cluster)})
        for prefix, step in (("idle_", IDLE), ("disk_", SLOW_DISK)):
            with reading.if_measured():
                window = Window.of_step(record, step)
                counted = window
                if step == SLOW_DISK:
                    # A leader can be deposed while its throttle is still being confirmed.
                    began = window.require_fault("slow_disk", cluster)
                    counted = Window(record, Span(began, window.span.end))
                held = counted.elections(cluster, until_settled=step == SLOW_DISK)
                reading.add(profile, window.writes(cluster) | {"elections": held}, prefix)


def _failover_ms(record: Record, cluster: str) -> float:
    """From the kill until a write that was sent after it is acknowledged."""
    ops = operations(record, cluster)
    for kill in fault_spans(record):
        if (kill.kind, kill.cluster) == ("kill", cluster) and kill.confirmed and ops.complete:
            resumed = min((op.end for op in ops.acked if op.t >= kill.confirmed), default=inf)
            return (resumed - kill.start) * 1000
    raise Unmeasured("no kill of a leader was recorded in full")


def _debounce(reading: Reading, trial: Trial, record: Record) -> None:
    for each in record.of(Measure):
        if each.name in (RECONCILES, DELAY):
            reading.add(trial.arm, {each.name: each.value})
    if len(reading.values) < 2 * trial.edit_bursts:
        raise Unmeasured("not every burst of edits was served")


def _footprint(reading: Reading, trial: Trial, record: Record) -> None:
    window = Window.of_step(record, IDLE)
    for arm, cluster in zip(FOOTPRINT_ARMS, record.clusters, strict=True):
        members = window.groups("etcd", cluster)
        cpu = _times(window.cores(members), 1000)
        reading.add(arm, {"cpu": cpu, "memory": window.peak_mib(members)})


def _burst(reading: Reading, trial: Trial, record: Record) -> None:
    window = Window.of_step(record, GROWTH)
    gap_ms = max(window.writes(cluster)["gap"] for cluster in record.clusters)
    healthy_s = {cluster: _time_to_healthy_s(window, cluster) for cluster in record.clusters}
    for cluster in record.clusters:
        by_pod = reading.member_cpu_s[cluster] = {}
        for name, group in window.groups("etcd", cluster).items():
            used_s = (window.cores([name]) or 0.0) * window.seconds
            by_pod[group.pod] = by_pod.get(group.pod, 0.0) + used_s
    members = [cpu_s for by_pod in reading.member_cpu_s.values() for cpu_s in by_pod.values()]
    busy = [cores for span, cores in busy_cores(record) if window.span.holds(span.start)]
    throttled = window.rate(["node"], lambda sample: sample.throttled_s) or 0.0
    figures = {
        "healthy_min": min(healthy_s.values()),
        "healthy_median": median(healthy_s.values()),
        "healthy_max": max(healthy_s.values()),
        "gap": gap_ms,
        "cluster_cpu": sum(members) / len(record.clusters) if members else None,
        "member_cpu": fmean(members) if members else None,
        "operator_cpu": _times(window.cores(["operator"]), window.seconds),
        "peak_cores": max(busy, default=None),
        "etcd_memory": window.peak_mib(window.groups("etcd")),
        "node_memory": window.peak_mib(["node"]),
        "throttled": throttled * window.seconds,
    }
    reading.add(trial.arm, figures)
    in_time_s = max(MOST_GROWTH_S, window.seconds)  # a stored study may have waited longer
    verdicts = [_soundness(window, n) if s <= in_time_s else "fail" for n, s in healthy_s.items()]
    if worst(verdicts) == "inconclusive":
        raise Unmeasured("a stall may explain a gap or an election, so soundness is unknown")
    reading.add(trial.arm, {"sound": verdicts.count("pass")})


def _time_to_healthy_s(window: Window, cluster: str) -> float:
    """Not from `Settled`: the scenario waits for one cluster after another."""
    history = history_of(window.record, cluster)
    for t in history.change_times:
        pods = [history.pod_at(voter.pod, t) for voter in history.voters_at(t)]
        if t >= window.span.start and len(pods) == BURST_SIZE and all(p and p.ready for p in pods):
            return t - window.span.start
    return inf


def _soundness(window: Window, cluster: str) -> Verdict:
    record, span = window.record, window.span
    gaps = [g for g in write_gaps(record, cluster) if g.end > span.start and g.start < span.end]
    verdicts: list[Verdict] = [gap.verdict for gap in gaps]
    for each in elections(record, cluster):
        if span.holds(each.t) and not each.planned:
            verdicts.append("inconclusive" if each.stall else "fail")
    return worst(verdicts)


_READERS = {
    "request": _request,
    "limit": _limit,
    "capacity": _capacity,
    "profile": _profile,
    "debounce": _debounce,
    "footprint": _footprint,
    "burst": _burst,
}
