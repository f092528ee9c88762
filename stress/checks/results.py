"""What a check is, and what it gives."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import wraps
from typing import Literal, Self, TypeVar, get_args

from stress.model.record import Record
from stress.model.time import Span
from stress.record.events import Timing
from stress.record.summary import CheckResult

# It decides what may excuse a failure: see `judge`.
CheckKind = Literal["data", "membership", "availability", "reporting", "evidence"]


@dataclass(frozen=True, slots=True)
class Occurrence:
    """One part of a violation: a time, or with `excess_s` a thing that is counted."""

    span: Span
    amount: float
    # The thing would not have happened with this much more time. None: the amount is time itself.
    excess_s: float | None = None
    needs_stall: bool = False  # a shortage of CPU could not have caused it


@dataclass(frozen=True, slots=True)
class Violation:
    """A broken property. The judge decides whether the operator or the machine is to blame."""

    detail: str
    t: float
    occurrences: tuple[Occurrence, ...] = ()
    excess: float = 0.0  # by how much their amounts together are over the bound
    doubt: str | None = None  # what is missing from the record that could explain it
    step: str | None = None

    @classmethod
    def late(cls, detail: str, span: Span, excess_s: float) -> Self:
        """Something lasted for this span, which is `excess_s` too long."""
        return cls(detail, span.start, (Occurrence(span, span.seconds),), excess_s)


# Named by its `__name__`, with dashes for underscores. Of several results the worst wins, and a
# check that gives none did not apply.
Check = Callable[[Record], CheckResult | Violation | Iterable[CheckResult | Violation] | None]
Results = Iterator[CheckResult]
Findings = Iterator[CheckResult | Violation]

AnyCheck = TypeVar("AnyCheck", bound=Check)


def of_kind(kind: CheckKind) -> Callable[[AnyCheck], AnyCheck]:
    """Declares a check's kind."""
    if kind not in get_args(CheckKind):
        raise ValueError(
            f"{kind!r} is no kind of check: use one of {', '.join(get_args(CheckKind))}"
        )

    def declared(check: AnyCheck) -> AnyCheck:
        vars(check)["kind"] = kind
        return check

    return declared


def passed(detail: str) -> CheckResult:
    return CheckResult(name="", verdict="pass", detail=detail)


def failed(detail: str, t: float | None = None) -> CheckResult:
    return CheckResult(name="", verdict="fail", detail=detail, t=t)


def inconclusive(detail: str, t: float | None = None) -> CheckResult:
    return CheckResult(name="", verdict="inconclusive", detail=detail, t=t)


def timed(detail: str, t: float, timing: Timing) -> Violation:
    """A deadline that was given up on at `t`."""
    return replace(Violation.late(detail, Span(t - timing.over_s, t), timing.excess_s), t=t)


def for_each_cluster(check: Callable[[Record, str], Findings]) -> Callable[[Record], Findings]:
    @wraps(check)
    def on_all(record: Record) -> Findings:
        several = len(record.clusters) > 1
        for cluster in record.clusters:
            for result in check(record, cluster):
                yield replace(result, detail=f"{cluster}: {result.detail}") if several else result

    return on_all


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(names)) or "none"
