"""Takes the blame off the operator when Kubernetes itself was shown to be broken."""

from collections.abc import Mapping
from dataclasses import replace

from stress.checks.record import Record
from stress.checks.results import inconclusive
from stress.record.events import Canary, Settled
from stress.record.summary import CheckResult

KUBERNETES = "kubernetes"

# Pods that can't start or find each other explain none of these.
_NEVER_EXCUSED = frozenset(
    {"durability", "hashes", "linearizable", "quorum-margin", "identity", "learners", "volumes"}
    | {"members-match-pods"}
)


def excuse_breakdown(
    record: Record, by_name: Mapping[str, list[CheckResult]]
) -> Mapping[str, list[CheckResult]]:
    """What failed since the stuck cluster last settled becomes inconclusive."""
    canary = next((each for each in record.of(Canary) if each.trouble), None)
    if canary is None:
        return by_name
    waits = record.of(Settled)
    stuck = {wait.cluster for wait in waits if not wait.ok}
    since = max((wait.t for wait in waits if wait.ok and wait.cluster in stuck), default=0.0)

    def excused(name: str, result: CheckResult) -> CheckResult:
        if result.verdict != "fail" or name in _NEVER_EXCUSED or (result.t or 0.0) < since:
            return result
        detail = f"{result.detail}, but Kubernetes was broken"
        return replace(result, verdict="inconclusive", detail=detail)

    others = {name: [excused(name, each) for each in found] for name, found in by_name.items()}
    own = [inconclusive(canary.trouble, canary.t), *others.pop(KUBERNETES, [])]
    return {KUBERNETES: own, **others}
