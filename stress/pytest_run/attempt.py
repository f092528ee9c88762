"""One attempt at a scenario. Its verdict and pytest's outcome are made to agree, both ways."""

import unittest
from dataclasses import replace

import pytest

from stress.pytest_run import outcomes, retries, timeouts
from stress.pytest_run.handoff import EXPLANATION, VERDICT
from stress.record.redaction import redact
from stress.record.run_folder import RunFolder
from stress.record.summary import PYTEST, CheckResult, ScenarioResult, worst
from stress.report import wording
from stress.report.terminal import explain
from stress.scenario.journal import Stopped
from stress.scenario.run import ScenarioRun

SET_UP = "set-up"


class Attempt:
    def __init__(
        self, item: pytest.Item, run: RunFolder, fresh: ScenarioResult, allow_inconclusive: bool
    ) -> None:
        self._item = item
        self._run = run
        self._allow_inconclusive = allow_inconclusive
        self._raised: BaseException | None = None  # by us, for what the record already has
        self.in_body = False
        self.scenario_run: ScenarioRun | None = None
        self.unjudged = fresh
        # From the record, because an earlier attempt may have been another worker's.
        if last := outcomes.stored(run, fresh.id):
            self.unjudged = retries.succeeding(run, last, fresh)
            run.put(self.unjudged)

    @property
    def result(self) -> ScenarioResult:
        """As the record has it now."""
        found = outcomes.stored(self._run, self.unjudged.id) or self.unjudged
        return found if found.started else replace(found, duration_s=0.0)

    def refusal(self, why: str, name: str = SET_UP) -> BaseException:
        """Record that it cannot begin, and return the exception to raise."""
        outcomes.add(self._run, self.result, outcomes.finding(name, "inconclusive", why))
        self._raised = pytest.fail.Exception(why, pytrace=False)
        return self._raised

    def conclude(self, error: BaseException | None) -> BaseException | None:
        """Judge it, given what its body or a fixture raised. Returns what pytest should get."""
        scenario_run = self.scenario_run
        if scenario_run is None or isinstance(error, KeyboardInterrupt | pytest.exit.Exception):
            return error
        seen = [check for check in self.result.checks if check.kind == PYTEST]
        is_skip = isinstance(error, pytest.skip.Exception | unittest.SkipTest)
        if isinstance(error, pytest.xfail.Exception):
            scenario_run.scenario.expect_failure("scenario", str(error) or "pytest.xfail")
        with timeouts.untimed(self._item):
            if is_skip and not (seen or scenario_run.has_failed()):
                return error
            cause = None if is_skip or error is None else timeouts.unmasked(error)
            result = scenario_run.conclude(cause, seen)
        outcome = wording.outcome(result)
        if outcome == "pass" or (is_skip and outcome != "fail" and not seen):
            return error
        if outcome == "known":
            known = filter(wording.is_known_failure, result.checks)
            self._raised = pytest.xfail.Exception("; ".join(sorted({str(c.known) for c in known})))
            return self._raised
        explanation = explain(result, scenario_run.folder)
        if error and cause and not isinstance(error, Stopped) and not scenario_run.death:
            # A test function's own `repr_failure` takes no style.
            caught = pytest.ExceptionInfo.from_exception(error)
            explanation += f"\n\n{pytest.Item.repr_failure(self._item, caught, style='short')}"
        self._raised = pytest.fail.Exception(explanation, pytrace=False)
        return self._raised

    def reconcile(self, report: pytest.TestReport, error: BaseException | None) -> None:
        """Record what pytest made of a phase or a subtest, and correct that by the record."""
        is_ours = error is not None and error is self._raised
        excuse = _reason_of_xfail_mark(report, error)
        went_wrong = report.failed or excuse is not None
        if self.in_body:
            if went_wrong and error:
                self._add(outcomes.finding_of("subtest", error), excuse)
            return
        if report.when != "call" and report.passed:
            return
        if is_ours:
            if excuse:
                self._mark_failures_known(excuse)
            elif report.failed and wording.outcome(self.result) == "known":
                self._add(outcomes.finding("pytest", "fail", "--runxfail excuses no known failure"))
        elif went_wrong:
            self._record_error(report, error, excuse)
        elif report.when == "call" and hasattr(report, "wasxfail") and report.skipped:
            # unittest keeps what its `expectedFailure` raised from us.
            check = outcomes.finding("body", "fail", "it failed, as expected")
            self._add(check, report.wasxfail or "marked expectedFailure")
        elif report.skipped and (report.when == "teardown" or self._record_skip(report)):
            return
        self._correct(report)

    def _record_error(
        self, report: pytest.TestReport, error: BaseException | None, excuse: str | None
    ) -> None:
        if error is None:  # a strict xfail that passed, or another plugin's doing
            check = outcomes.finding("pytest", "fail", report.longreprtext)
        elif report.when == "setup":  # nothing has been asked of the operator yet
            check = replace(outcomes.finding_of(SET_UP, error), verdict="inconclusive")
        else:
            check = outcomes.finding_of("teardown" if report.when == "teardown" else "body", error)
        self._add(check, excuse)

    def _add(self, check: CheckResult, excuse: str | None = None) -> None:
        known = excuse if check.verdict == "fail" else None
        outcomes.add(self._run, self.result, replace(check, known=known))

    def _mark_failures_known(self, reason: str) -> None:
        result = self.result
        for check in result.checks:
            if check.verdict == "fail" and check.name != retries.EARLIER_FAILURE:
                check.known = check.known or reason
        self._run.put(result)

    def _record_skip(self, report: pytest.TestReport) -> bool:
        """False if the skip would erase something."""
        said = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longreprtext
        reason = getattr(report, "wasxfail", said.removeprefix("Skipped: "))
        result = self.result
        if result.earlier_attempts:
            self._add(outcomes.finding("skip", "inconclusive", f"its rerun was skipped: {reason}"))
        if result.earlier_attempts or wording.outcome(result) == "fail":
            return False
        with self._run.edit() as summary:
            summary.scenarios = [each for each in summary.scenarios if each.id != result.id]
            summary.skipped[result.id] = reason
        return True

    def _correct(self, report: pytest.TestReport) -> None:
        result = self.result
        outcome = wording.outcome(result)
        if outcome == "inconclusive" and report.when == "setup" and not wording.has_error(result):
            self._add(outcomes.finding(SET_UP, "inconclusive", "a fixture did not finish"))
        properties: list[tuple[str, object]] = []
        if report.when == "call":
            unexpected = (c.verdict for c in result.checks if not wording.is_known_failure(c))
            properties.append((VERDICT, worst(unexpected)))
        if outcome in ("fail", "inconclusive"):
            if not report.failed:
                ours = str(self._raised) if self._raised and report.when != "teardown" else ""
                report.longrepr = redact(ours or explain(result, self._run.evidence_folder(result)))
            vars(report).pop("wasxfail", None)  # it excuses neither doubt nor an earlier failure
            report.outcome = "failed"
        if outcome == "inconclusive" and report.when == "call":
            properties.append((EXPLANATION, report.longreprtext))
            if self._allow_inconclusive and not wording.has_error(result):
                report.outcome, report.longrepr = "passed", None
        report.user_properties += properties
        self._item.user_properties += properties


def _reason_of_xfail_mark(report: pytest.TestReport, error: BaseException | None) -> str | None:
    """If the mark, and not a call of `pytest.xfail`, turned a failure into `xfailed`."""
    is_xfailed = report.skipped and hasattr(report, "wasxfail")
    if not is_xfailed or isinstance(error, pytest.xfail.Exception):
        return None
    return report.wasxfail or "marked xfail"
