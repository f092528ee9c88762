"""What a defect's run showed, and the table of them."""

from collections.abc import Iterable
from dataclasses import dataclass

from stress.record.summary import ScenarioResult
from stress.report.wording import aligned
from tests.mutants.defects import Defect

CAUGHT = "caught"


@dataclass(frozen=True)
class Outcome:
    defect: Defect
    result: ScenarioResult | None
    control_failed: bool = False

    @property
    def failed_checks(self) -> list[str]:
        """An inconclusive check has caught nothing."""
        checks = self.result.checks if self.result else []
        return [check.name for check in checks if check.verdict == "fail"]

    @property
    def verdict(self) -> str:
        """No result means that the scenario was skipped or pytest did not start: see its log."""
        if self.result is None:
            return "DID NOT RUN"
        if self.control_failed:
            return "CONTROL FAILED"
        if set(self.defect.checks) <= set(self.failed_checks):
            return CAUGHT
        if self.failed_checks:
            return "WRONG CHECK"
        return "GOT THROUGH" if self.result.verdict == "pass" else "INCONCLUSIVE"


def table(outcomes: Iterable[Outcome]) -> str:
    heading = ("defect", "scenario", "expected check", "checks that failed", "seconds", "verdict")
    return aligned([heading, *map(_row, outcomes)])


def _row(outcome: Outcome) -> tuple[str, ...]:
    seconds = outcome.result and outcome.result.duration_s
    return (
        outcome.defect.name,
        outcome.defect.scenario.partition("::")[2].removeprefix("test_"),
        ", ".join(outcome.defect.checks),
        ", ".join(outcome.failed_checks) or "-",
        "-" if seconds is None else f"{seconds:.0f}",
        outcome.verdict,
    )
