"""Turns a design into trials, in the order in which they run. Pure."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from stress.checks.results import count
from stress.quantity import millicores
from stress.study.design import Design, Part
from stress.study.figures import RATES
from stress.targets.target import Target

CONTROL = " again"  # ends the name of an arm that is identical to another
BURST_SIZE = 7
BURST_REQUEST_M = 25  # four clusters of 7 at 50m don't fit a node of two cores
DEBOUNCES_S = (0.0, 0.5)
RATE = 100
LIMITED_RATE = 200
FILL_MIB = 16

_NEEDS: dict[Part, set[str]] = {
    "request": {"cpu-request"},
    "profile": {"profiles"},
    "debounce": {"debounce", "metrics", "pod-annotations"},
}


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One scenario. The fields after `fill_mib` each serve one part."""

    part: Part
    cpus: float
    arm: str
    round: int = 1
    settings: dict[str, str] = field(default_factory=dict)  # the operator's
    request_m: int = 0  # of each member
    rate: int = 0  # of the `kubernetes` workload; 0 leaves the run's own
    fill_mib: int = 0
    v2_weights: bool = False
    limit_m: int = 0
    bound_ms: int = 0
    profiles: tuple[str, ...] = ()  # a cluster for each, side by side
    disk_writes_per_s: int = 0
    slow_disks: Literal["every member", "the leader"] = "every member"
    debounce_s: float = 0.0
    edit_bursts: int = 0
    clusters: int = 1
    pool: int | None = None

    @property
    def id(self) -> str:
        return f"qos::{self.part}[{self.cpus:g} cpu, {self.arm}, round {self.round}]"

    @property
    def first_rate(self) -> int:
        """A cluster that is to be overloaded must first come up and take its data."""
        return RATES[0] if self.part in ("limit", "capacity") else self.rate

    @property
    def requested_m(self) -> int:
        """By all of its members together."""
        members = {
            "request": 3,
            "limit": 3,
            "capacity": 3,
            "profile": 3 * len(self.profiles),
            "debounce": 1,
            "footprint": 4,
            "burst": BURST_SIZE * self.clusters,
        }
        return members[self.part] * self.request_m

    @property
    def expected_s(self) -> float:
        """A first guess, which the progress line corrects as trials end."""
        return {
            "request": 27,
            "limit": 15,
            "capacity": 35,
            "profile": 25 * len(self.profiles),
            "debounce": 10 + 3 * self.edit_bursts,
            "footprint": 16,
            "burst": 35 + 11 * self.clusters**2 / self.cpus,
        }[self.part]


def reason_to_skip(part: Part, target: Target) -> str | None:
    if reason := target.unclaimed(_NEEDS.get(part, ())):
        return reason
    if part == "request" and not target.can_set("cpu_request"):
        return f"the target {target.name} has no flag or field that sets the CPU request"
    if part == "profile" and target.profiles and len(target.profiles.election_timeouts_ms) < 2:
        return f"the target {target.name} has only one profile"
    return None


def plan(design: Design, budgets: Sequence[float], target: Target, seed: int) -> list[Trial]:
    """Each round runs its arms once, in a new order, so that drift falls on all arms alike."""
    trials = []
    for cpus in sorted(budgets, reverse=True):
        for part in design.parts:
            if reason_to_skip(part, target):
                continue
            arms = list(_arms(part, design, cpus, target, design.full or cpus == max(budgets)))
            if part == "burst" and cpus > min(budgets) and not design.clusters_under_every_budget:
                arms = [arm for arm in arms if arm.clusters == max(design.clusters)]
            rounds = {arm.arm: _rounds(arm, arms, design) for arm in arms}
            chance = random.Random(f"{seed} {cpus:g} {part}")
            for number in range(1, max(rounds.values(), default=0) + 1):
                due = [arm for arm in arms if number <= rounds[arm.arm]]
                for arm in chance.sample(due, len(due)):
                    profiles = tuple(chance.sample(arm.profiles, len(arm.profiles)))
                    trials.append(replace(arm, round=number, profiles=profiles))
    return trials


def further_rounds(trials: Sequence[Trial], seed: int) -> list[Trial]:
    """As many again of the arms of one part and budget, but for those that run only once."""
    last = max(trial.round for trial in trials)
    arms = [trial for trial in trials if trial.round == last]
    chance = random.Random(f"{seed} further")
    return [
        replace(arm, round=number, profiles=tuple(chance.sample(arm.profiles, len(arm.profiles))))
        for number in range(last + 1, 2 * last + 1)
        for arm in chance.sample(arms, len(arms))
    ]


def _rounds(arm: Trial, arms: Sequence[Trial], design: Design) -> int:
    if arm.part == "burst" and design.burst_repeats:
        return design.burst_repeats
    if arm.part == "burst" and sum(each.clusters == arm.clusters for each in arms) == 1:
        return 1  # it is slow, and no other pool is compared with it
    if arm.part == "debounce":
        return design.repeats if design.full else 1
    return 1 if design.quick and arm.part != "request" else design.repeats


def _arms(
    part: Part, design: Design, cpus: float, target: Target, every_arm: bool
) -> Iterator[Trial]:
    """What depends little on the budget runs under one budget only: that with `every_arm`."""
    base = Trial(part=part, cpus=cpus, arm="", request_m=millicores(target.cpu_request or "0"))
    if part not in ("burst", "debounce"):  # those two measure the operator, not etcd
        base = replace(base, rate=RATE, fill_mib=FILL_MIB)
    if part == "request":
        yield from _request_arms(replace(base, v2_weights=design.v2_weights), design, every_arm)
    elif part == "limit" and every_arm:
        for limit_m in (0, *design.limits_m):
            arm = f"limit {limit_m}m" if limit_m else "no limit"
            yield replace(base, arm=arm, rate=LIMITED_RATE, limit_m=limit_m)
    elif part == "capacity":
        yield replace(base, arm="3 members", bound_ms=design.bound_ms)
    elif part == "burst":
        yield from _burst_arms(base, design, target, every_arm)
    elif part == "profile" and target.profiles and every_arm:
        timeouts = target.profiles.election_timeouts_ms
        names = tuple(sorted(timeouts, key=timeouts.__getitem__))
        arm = " and ".join(names)
        # A follower that waits for its own disk misses its ticks too, and never times out.
        slowed = replace(base, disk_writes_per_s=design.disk_writes_per_s, slow_disks="the leader")
        yield replace(slowed, arm=arm, profiles=names)
    elif part == "footprint" and every_arm:
        yield replace(base, arm="1 and 3 members")
    elif part == "debounce" and every_arm:
        for seconds in DEBOUNCES_S:
            yield replace(
                base,
                arm=f"debounce {seconds:g} s" if seconds else "no debounce",
                settings={"debounce": f"{seconds * 1000:.0f}ms"},
                debounce_s=seconds,
                edit_bursts=1 if design.full else design.repeats,
            )


def _request_arms(base: Trial, design: Design, every_arm: bool) -> Iterator[Trial]:
    arms = [
        replace(base, arm=f"{m}m", settings={"cpu_request": f"{m}m"}, request_m=m)
        if m
        else replace(base, arm="no request", settings={"cpu_request": "0"}, request_m=0)
        for m in design.requests_m
    ]
    yield from arms
    if every_arm and not design.quick:
        twin = arms[len(arms) // 2]
        yield replace(twin, arm=twin.arm + CONTROL)


def _burst_arms(base: Trial, design: Design, target: Target, every_arm: bool) -> Iterator[Trial]:
    if target.can_set("cpu_request"):
        settings = {"cpu_request": f"{BURST_REQUEST_M}m"}
        base = replace(base, settings=settings, request_m=BURST_REQUEST_M)
    for clusters in design.clusters:
        arm = replace(base, arm=count(clusters, "cluster"), clusters=clusters)
        if "worker-pool" not in target.features:
            yield arm
            continue
        compares_pools = design.full or (every_arm and clusters == max(design.clusters))
        for pool in design.pools if compares_pools else [max(design.pools)]:
            settings = arm.settings | {"workers": str(pool)}
            yield replace(arm, arm=f"{arm.arm}, pool {pool}", settings=settings, pool=pool)
