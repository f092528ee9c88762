"""Judges a saved scenario again from its events."""

from dataclasses import replace

from stress.checks import STANDING_CHECKS, judge, measure
from stress.record.events import End, Verdict
from stress.record.run_folder import RunFolder
from stress.record.summary import PYTEST, CheckResult, ScenarioResult, worst
from stress.report import wording
from stress.report.evidence import read_record


def rejudge(run: RunFolder, stored: ScenarioResult) -> tuple[ScenarioResult, list[str]]:
    """The new result, and notes on how it differs from the stored one."""
    if wording.never_began(stored):
        return stored, []
    record, damage = read_record(run, stored)
    from_pytest = [check for check in stored.checks if check.kind == PYTEST]
    before = {check.name: check for check in stored.checks if check.kind != PYTEST}
    checks = [
        replace(check, known=before[check.name].known) if check.name in before else check
        for check in judge(record)
    ]
    if damage:
        # Events after the damage are missing, so what looks broken may only be unread.
        checks = [_doubted(check) for check in checks]
        checks.insert(0, CheckResult(name="record", verdict="inconclusive", detail=damage))
    if damage or not record.of(End):
        # Losing the evidence of a failure does not undo it.
        failures = {name: check for name, check in before.items() if check.verdict == "fail"}
        checks = list(({check.name: check for check in checks} | failures).values())
    judged = {check.name for check in checks} | STANDING_CHECKS.keys()
    kept = [check for name, check in before.items() if name not in judged]
    checks += kept + from_pytest

    verdicts: list[Verdict] = [c.verdict for c in checks if not wording.is_known_failure(c)]
    if stored.duration_s is None:
        verdicts.append("inconclusive")
    notes = []
    try:
        metrics = stored.metrics | measure(record)
    except Exception as error:  # as with a check, a crash is reported and the rest goes on
        metrics = {}
        notes.append(f"its figures could not be measured: {type(error).__name__}: {error}")
    result = replace(stored, checks=checks, verdict=worst(verdicts), metrics=metrics)

    if (was := wording.outcome(stored)) != (now := wording.outcome(result)):
        notes.append(f"the verdict was {was}, and is now {now}")
    notes += [
        f"{check.name} was {before[check.name].verdict}, and is now {check.verdict}"
        for check in checks
        if check.kind != PYTEST and before.get(check.name, check).verdict != check.verdict
    ]
    notes += [f"{c.name} cannot be run offline, so its stored {c.verdict} stands" for c in kept]
    return result, notes


def _doubted(check: CheckResult) -> CheckResult:
    return replace(check, verdict="inconclusive") if check.verdict == "fail" else check
