"""The figures of each part: their names, their units and how small a difference still matters."""

from dataclasses import dataclass
from math import isinf

from stress.report import wording
from stress.report.stats import Sample, spread
from stress.study.design import Part

EDITS = 10  # in one burst of the Debounce part

# What trials measure themselves.
RIDDEN_OUT = "ridden_out_s"
RECONCILES = "reconciles"
DELAY = "delay_ms"
WEIGHTS_KEPT = "weights_kept"

RATES = (50, 100, 200, 400, 800, 1600, 3200)  # the steps of the Capacity part, a second
MOST_GROWTH_S = 150
LIGHT_NEIGHBOUR_M = 25


def p99_at(rate: int) -> str:
    return f"p99_at_{rate}"


@dataclass(frozen=True)
class Figure:
    key: str
    label: str
    unit: str
    least: float  # a smaller difference is of no interest, however steady
    decides: bool = False  # chosen in advance as one that an answer rests on
    more_is_better: bool = False

    @property
    def heading(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label

    def number(self, value: float) -> str:
        return "unfinished" if isinf(value) else wording.figure(value)

    def amount(self, value: float) -> str:
        return self.number(value) if isinf(value) else f"{self.number(value)} {self.unit}".strip()

    def summary(self, sample: Sample, *, with_unit: bool = True) -> str:
        """The median, the range and n."""
        if not sample:
            return "not measured"
        seen = spread(sample)
        median = self.amount(seen.median) if with_unit else self.number(seen.median)
        low, high = self.number(seen.low), self.number(seen.high)
        extent = "" if seen.n == 1 else ", all alike" if low == high else f", {low} to {high}"
        return f"{median} (n={seen.n}{extent})"


def _writes(window: str, when: str, *deciding: str) -> list[Figure]:
    rows = [
        ("writes", "committed", "writes/s", 2.0),
        ("p50", "write p50", "ms", 2.0),
        ("p99", "write p99", "ms", 20.0),
        ("gap", "longest gap", "ms", 50.0),
        ("elections", "elections", "", 0.5),
    ]
    return [
        Figure(f"{window}_{key}", f"{when}: {label}", unit, least, key in deciding, key == "writes")
        for key, label, unit, least in rows
    ]


def _cpu(window: str, when: str) -> list[Figure]:
    return [
        Figure(f"{window}_cpu", f"{when}: CPU received", "millicores", 10),
        Figure(f"{window}_pressure", f"{when}: a member waits for CPU", "% of the time", 5),
    ]


@dataclass(frozen=True)
class Description:
    title: str
    method: str
    figures: list[Figure]

    @property
    def deciding(self) -> list[Figure]:
        return [figure for figure in self.figures if figure.decides]

    def figure(self, key: str) -> Figure:
        return next(figure for figure in self.figures if figure.key == key)


DESCRIPTIONS: dict[Part, Description] = {
    "request": Description(
        "Request",
        "A cluster of 3 is measured by itself, and then beside a busy loop for each core. Each "
        f"loop of a light neighbour requests {LIGHT_NEIGHBOUR_M}m, and each of a hog up to 250m. "
        "n counts trials.",
        [
            *_writes("hog", "beside a hog", "writes", "p99"),
            *_cpu("hog", "beside a hog"),
            Figure("hog_own_cpu", "the hog's own CPU", "millicores", 100),
            *_writes("light", "beside a light neighbour"),
            *_cpu("light", "beside a light neighbour"),
            *_writes("idle", "idle"),
            *_cpu("idle", "idle"),
        ],
    ),
    "limit": Description(
        "Limit",
        "A cluster of 3 on an idle node, whose namespace gives each container a CPU limit. "
        "n counts trials.",
        [
            *_writes("limit", "with the limit", "writes", "p99"),
            Figure("limit_cpu", "CPU received", "millicores", 10),
            Figure("limit_throttled", "a member is throttled", "% of the time", 5),
        ],
    ),
    "capacity": Description(
        "Capacity",
        "A cluster of 3 is offered twice the load at each step, until two steps in a row are over "
        "the bound, or one is far over. Its capacity is the highest step within the bound. "
        "n counts trials.",
        [
            Figure("capacity", "capacity", "requests/s", 50, decides=True, more_is_better=True),
            *(Figure(p99_at(rate), f"p99 at {rate} a second", "ms", 20) for rate in RATES),
        ],
    ),
    "profile": Description(
        "Profile",
        "A cluster of 3 for each profile, side by side. Each has its leader paused for longer "
        "and longer until it is deposed, then its leader killed; then a slow disk. "
        "n counts trials.",
        [
            Figure("failover", "fail-over from a killed leader", "ms", 200, decides=True),
            Figure(RIDDEN_OUT, "longest tried pause ridden out", "s", 0.2, more_is_better=True),
            *_writes("idle", "idle", "p50"),
            *_writes("disk", "slow disk", "writes", "p50"),
        ],
    ),
    "debounce": Description(
        "Debounce",
        f"{EDITS} edits of one cluster, 100 ms apart. n counts bursts of edits, and the bursts of "
        "one trial share an operator process.",
        [
            Figure(RECONCILES, f"reconciles for {EDITS} edits", "", 1, decides=True),
            Figure(DELAY, "from the last edit to the pod", "ms", 50, decides=True),
        ],
    ),
    "footprint": Description(
        "Footprint",
        "Clusters of 1 and of 3, side by side. n counts trials.",
        [
            Figure("cpu", "CPU of the cluster", "millicores", 5, decides=True),
            Figure("memory", "peak working set of the cluster", "MiB", 5, decides=True),
        ],
    ),
    "burst": Description(
        "Burst",
        "Clusters grow from 1 to 7 members at once. A cluster is sound if it gets there within "
        f"{MOST_GROWTH_S} s, with no unplanned election and no write gap over its budget. n counts "
        "trials, not clusters: those of one trial are not independent.",
        [
            Figure("healthy_max", "time to healthy: slowest cluster", "s", 2, decides=True),
            Figure("healthy_median", "time to healthy: median cluster", "s", 2),
            Figure("healthy_min", "time to healthy: fastest cluster", "s", 2),
            Figure("sound", "sound clusters", "", 0.5, more_is_better=True),
            Figure("gap", "longest write gap", "ms", 50),
            Figure("cluster_cpu", "mean CPU of a cluster", "CPU-s", 0.5),
            Figure("member_cpu", "mean CPU of a member", "CPU-s", 0.1),
            Figure("operator_cpu", "CPU of the operator", "CPU-s", 0.5),
            Figure("peak_cores", "peak busy cores", "", 0.1),
            Figure("etcd_memory", "peak memory of all members", "MiB", 20),
            Figure("node_memory", "peak memory of the node", "MiB", 100),
            Figure("throttled", "the node was throttled", "s", 0.5),
        ],
    ),
}
