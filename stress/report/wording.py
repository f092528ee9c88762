"""How every report names and orders things, so that they all say the same."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from stress.record.redaction import redact
from stress.record.summary import (
    KUBERNETES,
    PREMISE,
    PROXY,
    PYTEST,
    TESTBED,
    CheckResult,
    ScenarioResult,
    Summary,
)

UNMEASURED = "-"
# When one of these is inconclusive, it is why the others are. The judge orders the rest.
_CAUSES = (TESTBED, KUBERNETES, PROXY, PREMISE, "observer", "record")
NO_END = "the run has no end: it was cut short or is still going, so scenarios may be missing"

# Control characters, those that reverse the text after them, and what UTF-8 or XML cannot hold.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def fit_to_publish(text: str) -> str:
    return printable(redact(text))


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def short_name(node_id: str) -> str:
    return one_line(node_id.split("::", 1)[-1].removeprefix("test_"))


def duration(seconds: float | None) -> str:
    if seconds is None:
        return UNMEASURED
    if seconds < 99.95:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s"


def figure(value: float | None) -> str:
    """Any metric, to three digits or to the unit."""
    if value is None:
        return UNMEASURED
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


@dataclass(frozen=True, slots=True)
class Column:
    metric: str
    heading: str
    show: Callable[[float], str]

    def cell(self, result: ScenarioResult) -> str:
        value = result.metrics.get(self.metric)
        return UNMEASURED if value is None else self.show(value)


COLUMNS = (
    Column("time_to_healthy_s", "to healthy", duration),
    Column("longest_write_gap_ms", "gap ms", "{:.0f}".format),
    Column("acked_writes", "acked", "{:.0f}".format),
    Column("lost_writes", "lost", "{:.0f}".format),
    Column("etcd_cpu_s", "etcd CPU-s", "{:.1f}".format),
    Column("peak_busy_cores", "peak cores", "{:.2f}".format),
)


def cells(result: ScenarioResult) -> list[str]:
    """A table's row after the verdict: tier, name, time and `COLUMNS`."""
    return [
        UNMEASURED if result.tier is None else str(result.tier),
        short_name(result.id),
        duration(result.duration_s),
        *(column.cell(result) for column in COLUMNS),
    ]


def is_known_failure(check: CheckResult) -> bool:
    return check.known is not None and check.verdict == "fail"


def passes_unexpectedly(check: CheckResult) -> bool:
    return check.known is not None and check.verdict == "pass"


def problems(result: ScenarioResult) -> list[CheckResult]:
    """The checks that keep a scenario from passing: failures first, and causes before results."""
    found = [c for c in result.checks if c.verdict != "pass" and not is_known_failure(c)]
    return sorted(found, key=_rank)


def _rank(check: CheckResult) -> tuple[bool, bool]:
    # A scenario that raised an error of its own has no more to say than that.
    is_cause = check.verdict != "fail" and (
        check.name in (*_CAUSES, "scenario") or check.kind == PYTEST
    )
    return check.verdict != "fail", not is_cause


def outcome(result: ScenarioResult) -> str:
    """The verdict, or `known` where nothing but expected failures went wrong."""
    if not any(map(is_known_failure, result.checks)) or result.verdict == "inconclusive":
        return result.verdict
    rest = problems(result)
    return rest[0].verdict if rest else "known"


def has_error(result: ScenarioResult) -> bool:
    """Whether pytest or the testbed went wrong, which allowing inconclusive does not excuse."""
    return any(check.kind == PYTEST or check.name == TESTBED for check in problems(result))


def is_success(summary: Summary, allow_inconclusive: bool) -> bool:
    """Whether pytest and `check` exit with 0."""
    seen = set(map(outcome, summary.scenarios))
    if not seen or summary.duration_s is None:
        return False
    if "fail" in seen or any(map(has_error, summary.scenarios)):
        return False
    return "inconclusive" not in seen or (allow_inconclusive and "pass" in seen)


def never_began(result: ScenarioResult) -> bool:
    """Such a one has no events: it was refused, say, or could not be collected."""
    return not result.started and result.duration_s == 0 and bool(problems(result))


def spoiled_by_the_machine(result: ScenarioResult) -> bool:
    """Never one with a failure, not even a known one."""
    found = problems(result)
    return result.verdict == "inconclusive" and bool(found) and all(c.machine for c in found)


def cause(result: ScenarioResult) -> str:
    return next((f"{c.name}: {c.detail}" for c in problems(result)), "see its folder")


def failures_first(scenarios: Sequence[ScenarioResult]) -> list[ScenarioResult]:
    order = ["fail", "inconclusive", "known", "pass"]
    return sorted(scenarios, key=lambda result: order.index(outcome(result)))


def moment(check: CheckResult) -> str:
    when = [] if check.t is None else [f"at {check.t:.2f}s"]
    during = [f'during "{one_line(check.step)}"'] if check.step else []
    return " ".join(when + during)


def unexplained(result: ScenarioResult) -> str | None:
    """Why a scenario did not pass, where none of its checks says."""
    if outcome(result) in ("pass", "known") or problems(result):
        return None
    if result.duration_s is None:
        return "It was cut short, or is still running."
    return "No check says why."


def counts(summary: Summary) -> str:
    seen = Counter(map(outcome, summary.scenarios))
    parts = [
        (seen["fail"], "failed"),
        (seen["inconclusive"], "inconclusive"),
        (seen["pass"], "passed"),
        (seen["known"], "failed as expected"),
        (len(summary.skipped), "skipped"),
    ]
    text = ", ".join(f"{count} {what}" for count, what in parts if count) or "no scenarios ran"
    return text if summary.duration_s is None else f"{text} in {duration(summary.duration_s)}"


def environment_line(summary: Summary) -> str:
    known = {key: value for key, value in summary.environment.items() if value is not None}
    return one_line(
        ", ".join(
            f"{key}={value:g}" if isinstance(value, float) else f"{key}={value}"
            for key, value in known.items()
        )
    )


def warnings(summary: Summary) -> list[str]:
    stale_marks = [
        f"{short_name(result.id)}: {check.name} passed, but the target lists it as a known "
        f"failure ({check.known})"
        for result in summary.scenarios
        for check in result.checks
        if passes_unexpectedly(check)
    ]
    repeated = [
        f"{short_name(result.id)} was run once more, alone, because the machine left it "
        f"inconclusive: {problems(attempt)[0].detail}"
        if spoiled_by_the_machine(attempt)
        else f"{short_name(result.id)} was run again after attempt {number} ended as "
        f"{outcome(attempt)}. {cause(attempt)}"
        for result in summary.scenarios
        for number, attempt in enumerate(result.earlier_attempts, 1)
    ]
    unended = [NO_END] if summary.duration_s is None else []
    return [one_line(warning) for warning in [*unended, *summary.warnings, *repeated, *stale_marks]]


def aligned(rows: Sequence[Sequence[str]], pad: Callable[[str, int], str] = str.ljust) -> str:
    """Plain columns. `pad` is for all but the first."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ("  ".join([row[0].ljust(first), *map(pad, row[1:], widths)]) for row in rows)
    return "\n".join(map(str.rstrip, lines))
