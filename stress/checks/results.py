"""What a check is, and what it returns."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import wraps

from stress.checks.record import Record
from stress.record.summary import CheckResult

# Named by its `__name__`, with dashes for underscores. Of several results the worst wins, and a
# check that gives none did not apply.
Check = Callable[[Record], CheckResult | Iterable[CheckResult] | None]
Results = Iterator[CheckResult]


def passed(detail: str) -> CheckResult:
    return CheckResult(name="", verdict="pass", detail=detail)


def failed(detail: str, t: float | None = None) -> CheckResult:
    return CheckResult(name="", verdict="fail", detail=detail, t=t)


def inconclusive(detail: str, t: float | None = None) -> CheckResult:
    return CheckResult(name="", verdict="inconclusive", detail=detail, t=t)


def failed_unless(excuse: str | None, detail: str, t: float) -> CheckResult:
    """With an excuse, such as a stall, the record cannot tell who is to blame."""
    return inconclusive(f"{detail}, but {excuse}", t) if excuse else failed(detail, t)


def for_each_cluster(check: Callable[[Record, str], Results]) -> Callable[[Record], Results]:
    @wraps(check)
    def on_all(record: Record) -> Results:
        several = len(record.clusters) > 1
        for cluster in record.clusters:
            for result in check(record, cluster):
                yield replace(result, detail=f"{cluster}: {result.detail}") if several else result

    return on_all


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(names)) or "none"
