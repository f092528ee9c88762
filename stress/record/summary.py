"""What `summary.json` holds. What was not measured is None, never 0."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from stress.record import FORMAT
from stress.record.events import Verdict

# Results that no check gives.
TESTBED = "testbed"  # a node, the engine or the observer died
KUBERNETES = "kubernetes"  # the canary failed
PREMISE = "premise"  # the scenario did not reach the state that it is about

PROXY = "proxy"  # the check to which the observer adds what broke in the API proxy
# The kind of a result that comes from pytest and not from the events, such as a fixture's error.
PYTEST = "pytest"

_SEVERITY: dict[Verdict, int] = {"pass": 0, "inconclusive": 1, "fail": 2}


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """No verdicts at all prove nothing."""
    return max(verdicts, key=_SEVERITY.__getitem__, default="inconclusive")


@dataclass(slots=True, kw_only=True)
class CheckResult:
    name: str
    verdict: Verdict
    detail: str
    t: float | None = None  # when it broke
    step: str | None = None  # the step that was under way
    known: str | None = None  # why the target expects this check to fail here
    kind: str | None = None  # of the check, if it declares one
    machine: bool = False  # inconclusive only because the machine was slow or busy


@dataclass(slots=True, kw_only=True)
class ScenarioResult:
    """What never began, such as a file that could not be collected, has times of 0."""

    id: str  # the pytest node id
    tier: int | None
    verdict: Verdict
    metrics: dict[str, float | None] = field(default_factory=dict)
    checks: list[CheckResult] = field(default_factory=list)
    folder: str = ""  # inside the run's folder
    started: float = 0.0  # Unix time
    duration_s: float | None = None  # None while it runs, or if it was cut short
    waited_s: float = 0.0  # for its turn
    clusters: int = 0  # of etcd
    kind_cluster: int = 0  # which of the run's it ran on
    # The ids of those that ran beside it. One that never ended overlaps all later ones.
    overlapped: list[str] = field(default_factory=list)
    rerun: str = ""  # the command that runs it again
    # Oldest first, if the machine spoiled one or pytest was asked for reruns.
    earlier_attempts: list["ScenarioResult"] = field(default_factory=list)


@dataclass(frozen=True, slots=True, kw_only=True)
class Deal:
    """The scenarios that were selected, before they were dealt among shards."""

    scenarios: int
    digest: str  # of their ids, and of how they were dealt


@dataclass(slots=True, kw_only=True)
class Summary:
    format: int = FORMAT
    started: float = 0.0  # Unix time
    duration_s: float | None = None  # None while it runs, or if it stopped before its last test
    command: str = ""
    shard: str = ""  # like 2/3, if the run is one part of several
    deal: Deal | None = None  # what it is a part of
    # cpus, cpu_mode, cgroup, arch, etcd, kubernetes, target, profile, seed, nodes, machine ...
    environment: dict[str, str | int | float | None] = field(default_factory=dict)
    scenarios: list[ScenarioResult] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # node id to reason
    warnings: list[str] = field(default_factory=list)
