"""What each part's trial does to its clusters. The figures come later, from the record."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from stress.clients.kube import Kind
from stress.scenario import Scenario
from stress.scenario.cluster import Cluster
from stress.study import window
from stress.study.figures import (
    DELAY,
    EDITS,
    LIGHT_NEIGHBOUR_M,
    MOST_GROWTH_S,
    RATES,
    RECONCILES,
    RIDDEN_OUT,
)
from stress.study.plan import BURST_SIZE, Trial
from stress.study.weights import hold_those_of_cgroup_v2
from stress.waiting import poll

WARM_UP_S = 0.3  # the load's first requests open its connections
IDLE_S = 3.0
FAULT_S = 4.0
FAR_OVER_THE_BOUND = 3
SLOW_DISK_S = 6.0  # several fsyncs of over a second
QUIET_MARGIN_S = 0.4
# Raft counts in heartbeats, so a timer can run out a fifth early. This much is safely under it.
SAFE_SHARE_OF_TIMEOUT = 0.72


@dataclass(frozen=True)
class Hog:
    loops: int
    request_m: int  # of each loop


def act(etcd: Scenario, trial: Trial, hog: Hog) -> None:
    match trial.part:
        case "request":
            _request(etcd, trial, hog)
        case "limit":
            _limit(etcd, trial)
        case "capacity":
            _capacity(etcd, trial)
        case "profile":
            _profile(etcd, trial)
        case "debounce":
            _debounce(etcd, trial)
        case "footprint":
            _fill([etcd.create(size, wait=False) for size in (1, 3)], trial)
            _hold(etcd, window.IDLE, FAULT_S)
        case "burst":
            _burst(etcd, trial)


def _settle(clusters: Sequence[Cluster]) -> None:
    for cluster in clusters:
        cluster.settle()


def _fill(clusters: Sequence[Cluster], trial: Trial) -> None:
    _settle(clusters)
    for cluster in clusters if trial.fill_mib else ():
        cluster.fill(trial.fill_mib * 2**20)


def _hold(etcd: Scenario, name: str, seconds: float) -> None:
    time.sleep(WARM_UP_S)
    with etcd.step(name):
        time.sleep(seconds)


def _request(etcd: Scenario, trial: Trial, hog: Hog) -> None:
    cluster = etcd.create(3, wait=False)
    _fill([cluster], trial)
    _hold(etcd, window.IDLE, IDLE_S)

    def measured_beside(name: str, request_m: int) -> bool:
        cluster.settle()
        measure = partial(_hold, etcd, name, FAULT_S)
        with etcd.hog(hog.loops, f"{request_m}m"):
            if trial.v2_weights:
                return hold_those_of_cgroup_v2(etcd, measure)
            measure()
        return True

    for neighbour in ((window.LIGHT, LIGHT_NEIGHBOUR_M), (window.HOG, hog.request_m)):
        if not measured_beside(*neighbour):
            measured_beside(*neighbour)  # the kubelet now leaves the shares alone for a minute


def _limit(etcd: Scenario, trial: Trial) -> None:
    """By a LimitRange, which needs nothing of the operator, and is how limits often come about."""
    if trial.limit_m:
        each = {"default": {"cpu": f"{trial.limit_m}m"}, "defaultRequest": {"cpu": "10m"}}
        body = {"metadata": {"name": "cpu"}, "spec": {"limits": [{"type": "Container", **each}]}}
        etcd.context.kube.create(Kind("v1", "limitranges"), etcd.context.namespace, body)
    _fill([etcd.create(3, wait=False)], trial)
    etcd.context.link.set_rate(trial.rate)
    _hold(etcd, window.LIMITED, FAULT_S)


def _capacity(etcd: Scenario, trial: Trial) -> None:
    cluster = etcd.create(3, wait=False)
    _fill([cluster], trial)
    was_over = False
    for rate in RATES:
        etcd.context.link.set_rate(rate)
        _hold(etcd, window.at_rate(rate), FAULT_S)
        etcd.context.link.set_rate(RATES[0])
        time.sleep(window.GRACE_S)
        try:
            step = window.Window.of_step(etcd.record(), window.at_rate(rate))
            p99 = step.p99_at(cluster.name, rate)
        except window.Unmeasured:
            break
        # One step over the bound may be a single pause. After two, more load only overloads.
        if p99 > trial.bound_ms * (1 if was_over else FAR_OVER_THE_BOUND):
            break
        was_over = p99 > trial.bound_ms
    cluster.settle()


def _profile(etcd: Scenario, trial: Trial) -> None:
    clusters = [etcd.create(3, profile=name, wait=False) for name in trial.profiles]
    _fill(clusters, trial)
    _hold(etcd, window.IDLE, IDLE_S)
    timeouts_s = sorted({etcd.target.election_timeout_ms(name) / 1000 for name in trial.profiles})
    pauses_s = [round(t * SAFE_SHARE_OF_TIMEOUT, 1) for t in (*timeouts_s, 2 * timeouts_s[-1])]
    for name, cluster in zip(trial.profiles, clusters, strict=True):
        etcd.measure(f"{RIDDEN_OUT} {name}", _longest_pause_ridden_out(cluster, pauses_s))
        cluster.kill(cluster.leader())
        cluster.settle()
    # Last, because a kernel that can't throttle the disk ends the trial here.
    with ExitStack() as throttles:
        for cluster in clusters:
            pods = [cluster.leader()] if trial.slow_disks == "the leader" else cluster.voters()
            throttles.enter_context(cluster.slow_disk(*pods, writes_per_s=trial.disk_writes_per_s))
        _hold(etcd, window.SLOW_DISK, SLOW_DISK_S)


def _longest_pause_ridden_out(cluster: Cluster, pauses_s: Sequence[float]) -> float:
    longest = 0.0
    for seconds in pauses_s:
        before = cluster.term()
        cluster.pause(cluster.leader(), seconds=seconds)
        time.sleep(WARM_UP_S)  # an election that has just begun shows at the next poll
        cluster.settle()
        if cluster.term() > before:
            break
        longest = seconds
    return longest


def _burst(etcd: Scenario, trial: Trial) -> None:
    clusters = [etcd.create(1, wait=False) for _ in range(trial.clusters)]

    def unsettled() -> list[Cluster]:
        return [cluster for cluster in clusters if not cluster.looks_settled(cluster.view())]

    _settle(clusters)
    with etcd.step(window.GROWTH):
        for cluster in clusters:
            cluster.scale(BURST_SIZE, wait=False)
        # The usual deadlines are for each step, and overloaded clusters creep on within them.
        poll(lambda: not unsettled(), MOST_GROWTH_S, 0.25)
        for cluster in unsettled():
            cluster.give_up()


def _debounce(etcd: Scenario, trial: Trial) -> None:
    cluster, quiet_s = etcd.create(1), trial.debounce_s + QUIET_MARGIN_S
    before = etcd.operator.reconciles_when_quiet(quiet_s)
    for _ in range(trial.edit_bursts):
        with etcd.step(f"{EDITS} edits"):
            etcd.measure(DELAY, _edit_until_served(etcd, cluster) * 1000)
            after = etcd.operator.reconciles_when_quiet(quiet_s)
            etcd.measure(RECONCILES, after - before)
            before = after


def _edit_until_served(etcd: Scenario, cluster: Cluster) -> float:
    """Return how long the last edit took to reach the pod."""
    *_, last = cluster.edit_every_100_ms(EDITS)
    edited = time.monotonic()
    served = poll(lambda: cluster.last_edit_served() == last, etcd.target.limits.step_s, 0.02)
    etcd.presume(served, "the last edit reaches the pod")
    return time.monotonic() - edited
