"""The time that the machine took from the cluster, and when the testbed was broken."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, groupby, pairwise
from math import inf
from operator import attrgetter

from stress.model import lag
from stress.model.cpu import node_samples
from stress.model.record import Record, once_per_record
from stress.model.time import Span, covered_s, merged
from stress.record.events import (
    STALL_S,
    WAL_FSYNC_PERIOD_S,
    Breakdown,
    Canary,
    Cgroup,
    Disk,
    End,
    Expectation,
    Host,
    Pod,
    Settled,
    Stall,
    Usage,
    WalFsync,
)
from stress.record.summary import PROXY

# Kubernetes never rests for this long, so a node that does has been frozen.
FROZEN_S = 1.0
# Samples come five times a second for as long as the nodes exist.
VANISHED_S = 5.0
# An operator whose calls were held up for longer than this may have acted on that.
PROXY_STALL_S = 1.0


@dataclass(frozen=True, slots=True)
class Shortage:
    """A time in which the cluster was kept from the CPU for a share of it."""

    span: Span
    share: float
    detail: str


@dataclass(frozen=True, slots=True)
class Broken:
    span: Span
    what: str

    def part_of(self, span: Span) -> float:
        return covered_s(span, [self.span])


class Machine:
    def __init__(self, record: Record) -> None:
        self._record = record
        self.stalls = [*record.of(Stall), *_frozen_nodes(node_samples(record))]
        self._stalled = merged(Span(stall.t, stall.end) for stall in self.stalls)

    @cached_property
    def shortages(self) -> list[Shortage]:
        """As the members felt them."""
        felt = (_as_members_felt_it(self._record, each) for each in self._of_the_node)
        return [*felt, *(each for each in _steal(self._record.of(Host)) if each.share > 0)]

    def crowded_s(self, span: Span) -> float:
        """The time that other processes took from the node as a whole."""
        return sum(each.share * covered_s(span, [each.span]) for each in self._of_the_node)

    @cached_property
    def _of_the_node(self) -> list[Shortage]:
        """As the kernel counted them, or where it doesn't, as the host's load suggests."""
        samples = node_samples(self._record)
        # Of several nodes, each is kept waiting by the others too.
        nodes = {pod.node for pod in self._record.of(Pod) if pod.node}
        counted = bool(samples) and "node" in samples[-1].starved_s and len(nodes) < 2
        found = _starvation(samples) if counted else self._crowdings
        return [each for each in found if each.share > 0]

    @cached_property
    def _crowdings(self) -> list[Shortage]:
        return list(_crowdings(self._record))

    def stalled_s(self, span: Span) -> float:
        """The time in which something other than the cluster stood still."""
        return max(covered_s(span, self._stalled), self._slow_fsync(span)[0])

    def lost_s(self, span: Span) -> float:
        """That, and the time that the cluster spent waiting for other work to leave the CPU."""
        return max(self._lost_by(span.end) - self._lost_by(span.start), self._slow_fsync(span)[0])

    def took(self, span: Span, needed_s: float) -> str | None:
        """Says how, if the machine took at least `needed_s` of the span."""
        lost_s = self.lost_s(span)
        return self.account_of([span], lost_s) if lost_s > 0 and lost_s >= needed_s else None

    def account_of(self, spans: Sequence[Span], lost_s: float) -> str:
        """Names the largest of the losses in these spans."""
        whole = Span(min(span.start for span in spans), max(span.end for span in spans))
        causes = [(seconds, text) for seconds, text in map(self._slow_fsync, spans) if seconds]
        for stall in self.stalls:
            if seconds := covered_s(Span(stall.t, stall.end), spans):
                detail = f": {stall.detail}" if stall.detail else ""
                causes.append((seconds, f"the {stall.source} stalled at {stall.t:.2f} s{detail}"))
        short = [each for each in self.shortages if each.span.overlaps(whole)]
        if short:
            seconds = sum(each.share * covered_s(each.span, spans) for each in short)
            causes.append((seconds, max(short, key=lambda each: each.share).detail))
        _, cause = max(causes, default=(0.0, "it stalled"))
        return f"the machine took {lost_s * 1000:,.0f} ms of it ({cause})"

    def was_busy(self, span: Span) -> bool:
        """Whether other work may have held up the harness, which has no weight to spare it."""
        crowded_s = sum(each.share * covered_s(span, [each.span]) for each in self._crowdings)
        return self.stalled_s(span) > 0 or max(crowded_s, self.lost_s(span)) > span.seconds / 4

    @cached_property
    def kubernetes_broken(self) -> Broken | None:
        """From when the stuck cluster last settled, if the canary failed."""
        canary = next((each for each in self._record.of(Canary) if each.trouble), None)
        if canary is None:
            return None
        waits = self._record.of(Settled)
        stuck = {wait.cluster for wait in waits if not wait.ok}
        since = max((wait.t for wait in waits if wait.ok and wait.cluster in stuck), default=0.0)
        return Broken(Span(since, inf), "Kubernetes was broken")

    @cached_property
    def proxy_stalls(self) -> list[Span]:
        """The API proxy runs on the observer's loop."""
        stalls = self._record.of(Stall) if self._record.begin.proxied else ()
        spans = (Span(each.t, each.end) for each in stalls if each.source == "observer")
        return [span for span in spans if span.seconds > PROXY_STALL_S]

    @cached_property
    def proxy_broken(self) -> Broken | None:
        """From when the operator may have been without the API server, through no fault."""
        for each in self._record.of(Expectation) if self._record.begin.proxied else ():
            if each.name == PROXY and each.verdict == "inconclusive":
                return Broken(Span(each.t, inf), "the API proxy was broken")
        return None

    @cached_property
    def dead(self) -> Broken | None:
        """From when a node, the engine or the observer may have begun to die."""
        record, samples = self._record, node_samples(self._record)
        found = [(each.t, each.detail) for each in record.of(Breakdown)]
        # The first records tell of a stopped node only in the words of the observer.
        complaints = (each for each in record.of(Expectation) if each.name == "observer")
        found += [
            (each.t, "a node had gone")
            for each in complaints
            if "the cgroup of node" in each.detail
        ]
        if samples and record.duration - samples[-1].t > VANISHED_S:
            found.append((samples[-1].t, "the node could no longer be sampled"))
        if not found:
            return None
        return Broken(Span(min(found)[0] - lag.NODE_STOP_S, inf), found[0][1])

    @cached_property
    def cut_short(self) -> Broken | None:
        """The last moments of a record with no end, in which a cause may not have shown yet."""
        last = Span(lag.seen_at(self._record.duration).earliest, inf)
        return None if self._record.of(End) else Broken(last, "the record was cut short just then")

    def _lost_by(self, t: float) -> float:
        times, totals = self._lost_so_far
        index = bisect_right(times, t)
        if index in (0, len(times)):
            return totals[-1] if index else 0.0
        share = (t - times[index - 1]) / (times[index] - times[index - 1])
        return totals[index - 1] + share * (totals[index] - totals[index - 1])

    @cached_property
    def _lost_so_far(self) -> tuple[list[float], list[float]]:
        """No moment counts twice, however many causes it had."""
        losses = [(span, 1.0) for span in self._stalled]
        losses += [(each.span, each.share) for each in self.shortages]
        times = sorted({t for span, _ in losses for t in span})
        shares = [0.0] * len(times)
        for span, share in losses:
            for index in range(bisect_left(times, span.start), bisect_left(times, span.end)):
                shares[index] += share
        steps = (min(1.0, s) * (b - a) for s, (a, b) in zip(shares, pairwise(times), strict=False))
        return times, list(accumulate(steps, initial=0.0))

    def _slow_fsync(self, span: Span) -> tuple[float, str]:
        found = [(s, text) for window, s, text in self._slow_fsyncs if window.overlaps(span)]
        return max(found, default=(0.0, ""))

    @cached_property
    def _slow_fsyncs(self) -> list[tuple[Span, float, str]]:
        """Where the observer can't probe the members' disks, their own histograms must speak.

        Those say roughly how long and roughly when, so the operator gets the benefit of the doubt.
        """
        found = []
        for each in () if self._record.of(Disk) else self._record.of(WalFsync):
            bucket_ms = each.slowest_under_ms or each.total_ms
            if bucket_ms / 2 > STALL_S * 1000:  # a bucket begins at half its bound
                at_most_ms = min(bucket_ms, each.total_ms)
                window = Span(each.t - WAL_FSYNC_PERIOD_S - 1, each.t)  # a scrape can take 1 s
                text = f"the disk of {each.pod} stalled for up to {at_most_ms:,.0f} ms"
                found.append((window, at_most_ms / 1000, text))
        return found


@once_per_record
def machine_of(record: Record) -> Machine:
    return Machine(record)


def _frozen_nodes(samples: list[Usage]) -> Iterator[Stall]:
    for _, group in groupby(samples, key=lambda sample: sample.cpu_s["node"]):
        alike = list(group)
        if alike[-1].t - alike[0].t >= FROZEN_S:
            yield Stall(t=alike[0].t, end=alike[-1].t, source="host", detail="the node was frozen")


def _starvation(samples: list[Usage]) -> Iterator[Shortage]:
    for before, after in pairwise(samples):
        starved = after.starved_s.get("node", 0.0) - before.starved_s.get("node", 0.0)
        # The kernel also counts waiting for a quota: the budget's own, or a pod's CPU limit.
        held = (
            now - before.throttled_s.get(group, 0.0) for group, now in after.throttled_s.items()
        )
        throttled = max(held, default=0.0)
        if after.t > before.t:
            share = min(1.0, (starved - throttled) / (after.t - before.t))
            yield Shortage(Span(before.t, after.t), share, "other processes kept it from the CPU")


def _crowdings(record: Record) -> Iterator[Shortage]:
    """The part of its budget that others left no room for, while no core was idle."""
    budget, samples = record.begin.cpus, node_samples(record)
    for before, after in pairwise(record.of(Host) if budget and samples else ()):
        span = Span(before.t, after.t)
        if not after.cores or not samples[0].t <= span.start < span.end <= samples[-1].t:
            continue
        busy = (after.busy_s - before.busy_s) / span.seconds
        others = busy - _rate(samples, span, "node") - _rate(samples, span, "observer")
        full = max(0.0, 1 - max(0.0, after.cores - busy))
        share = full * max(0.0, 1 - (after.cores - others) / budget)
        detail = f"other processes took {others:.1f} of its {after.cores} cores"
        yield Shortage(span, min(1.0, share), detail)


def _as_members_felt_it(record: Record, shortage: Shortage) -> Shortage:
    """Members weigh least on their node, so the cores that others take are theirs first.

    They lose no more that way than the kernel saw the worst-off of them wait.
    """
    samples, (start, end) = node_samples(record), shortage.span
    before = samples[max(0, bisect_right(samples, start, key=attrgetter("t")) - 1)]
    after = samples[min(len(samples) - 1, bisect_left(samples, end, key=attrgetter("t")))]
    waits = (
        (after.pressure_s[group] - before.pressure_s[group]) / (after.t - before.t)
        for group in _member_groups(record) & before.pressure_s.keys() & after.pressure_s.keys()
    )
    felt = min(max(waits, default=0.0), shortage.share * record.begin.cpus)
    return replace(shortage, share=max(shortage.share, felt))


@once_per_record
def _member_groups(record: Record) -> set[str]:
    return {each.group for each in record.of(Cgroup) if each.role == "etcd"}


def _rate(samples: Sequence[Usage], span: Span, group: str) -> float:
    def used_by(t: float) -> float:
        index = max(1, bisect_left(samples, t, key=lambda sample: sample.t))
        first, second = samples[index - 1], samples[index]
        low, high = first.cpu_s.get(group, 0.0), second.cpu_s.get(group, 0.0)
        return (
            low + (high - low) * (t - first.t) / (second.t - first.t)
            if second.t > first.t
            else high
        )

    return (used_by(span.end) - used_by(span.start)) / span.seconds


def _steal(hosts: Sequence[Host]) -> Iterator[Shortage]:
    for before, after in pairwise(hosts):
        if after.cores and after.t > before.t:
            share = (after.steal_s - before.steal_s) / (after.t - before.t) / after.cores
            yield Shortage(Span(before.t, after.t), share, "the hypervisor kept the CPU")
