"""A scenario may run more than once. Every attempt is kept, and none undoes a failure."""

import sys
from dataclasses import replace

import pytest

from stress.record.run_folder import RunFolder
from stress.record.summary import PYTEST, CheckResult, ScenarioResult
from stress.report import wording

EARLIER_FAILURE = "earlier-attempt"

_FOLDER = "attempt-"


def deserves_a_second(result: ScenarioResult) -> bool:
    """Whether only the machine kept a first attempt from a verdict. It then runs again, alone."""
    return not result.earlier_attempts and wording.spoiled_by_the_machine(result)


def has_reruns(item: pytest.Item) -> bool:
    """Whether pytest-rerunfailures is asked to run it again."""
    plugin = sys.modules.get("pytest_rerunfailures")
    is_on = plugin and item.config.pluginmanager.is_registered(plugin)
    return bool(plugin and is_on and plugin.get_reruns_count(item))


def succeeding(run: RunFolder, last: ScenarioResult, fresh: ScenarioResult) -> ScenarioResult:
    """Move `last` and its evidence out of the way, and return `fresh` with its history."""
    folder = run.scenario_folder(last.id)
    aside = folder / f"{_FOLDER}{len(last.earlier_attempts) + 1}"
    evidence = [path for path in folder.iterdir() if not path.name.startswith(_FOLDER)]
    aside.mkdir(exist_ok=True)
    for path in evidence:
        path.rename(aside / path.name)
    moved = replace(last, folder=f"{folder.name}/{aside.name}", earlier_attempts=[])
    history = [*last.earlier_attempts, moved]
    fresh = replace(fresh, earlier_attempts=history)
    for number, attempt in enumerate(history, 1):
        if wording.outcome(attempt) == "fail":
            detail = f"attempt {number} failed, which no rerun undoes. {wording.cause(attempt)}"
            check = CheckResult(name=EARLIER_FAILURE, verdict="fail", detail=detail, kind=PYTEST)
            return replace(fresh, verdict="fail", checks=[check])
    return fresh
