"""Puts what only pytest sees into the run's record: errors around a scenario, and in its place."""

import time
from dataclasses import replace

import pytest

from stress.pytest_run.timeouts import unmasked
from stress.record.events import Verdict
from stress.record.redaction import redact
from stress.record.run_folder import RunFolder
from stress.record.summary import PYTEST, CheckResult, ScenarioResult, worst
from stress.report.rejudging import rejudge
from stress.scenario.run import is_assertion
from stress.targets.target import Target


def stored(run: RunFolder, node_id: str) -> ScenarioResult | None:
    return next((each for each in run.summary().scenarios if each.id == node_id), None)


def finding(name: str, verdict: Verdict, detail: str) -> CheckResult:
    return CheckResult(name=name, verdict=verdict, detail=redact(detail), kind=PYTEST)


def finding_of(name: str, error: BaseException) -> CheckResult:
    error = unmasked(error)
    parts = error.exceptions if isinstance(error, BaseExceptionGroup) else [error]
    detail = "\n".join(f"{type(each).__name__}: {each}" for each in parts)
    return finding(name, "fail" if any(map(is_assertion, parts)) else "inconclusive", detail)


def add(run: RunFolder, result: ScenarioResult, check: CheckResult) -> ScenarioResult:
    checks = [*result.checks, check]
    result = replace(result, checks=checks, verdict=worst(each.verdict for each in checks))
    run.put(result)
    return result


def add_other(run: RunFolder, node_id: str, check: CheckResult) -> None:
    """For what never began as a scenario, such as a file that could not be collected."""
    blank = ScenarioResult(id=node_id, tier=None, verdict=check.verdict, duration_s=0.0)
    add(run, stored(run, node_id) or blank, check)


def add_collection_errors(run: RunFolder, reports: list[pytest.CollectReport]) -> None:
    for report in reports:
        check = finding("collection", "inconclusive", report.longreprtext)
        add_other(run, report.nodeid or "collection", check)


def add_crash(run: RunFolder, result: ScenarioResult, target: Target, detail: str) -> None:
    """A failure that the worker recorded before it died still counts."""
    if result.duration_s is None and result.started:
        result = rejudge(run, result)[0]
        checks = [
            replace(check, known=target.known_failure(result.id, check.name, check.detail))
            if check.verdict == "fail" and check.kind != PYTEST
            else check
            for check in result.checks
        ]
        result = replace(result, checks=checks, duration_s=time.time() - result.started)
    result = replace(result, duration_s=result.duration_s or 0.0)
    add(run, result, finding("worker", "inconclusive", detail))


def add_exit(run: RunFolder, how: str) -> None:
    detail = f"pytest {how}, though no test failed: see its output"
    add_other(run, "etcd-stress::pytest", finding("pytest", "inconclusive", detail))
