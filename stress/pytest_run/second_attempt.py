"""A scenario that only the machine kept from a verdict runs once more, alone."""

from dataclasses import replace

from stress.record.run_folder import RunFolder
from stress.record.summary import ScenarioResult
from stress.report import wording

FOLDER = "attempt-1"


def is_due(result: ScenarioResult) -> bool:
    """A failure is never run again, not even a known one."""
    problems = wording.problems(result)
    is_open = result.verdict == "inconclusive" and not result.earlier_attempts
    return is_open and bool(problems) and all(each.machine for each in problems)


def set_aside(run: RunFolder, result: ScenarioResult) -> ScenarioResult:
    """Move the attempt's evidence out of the next one's way, and return it with its new folder."""
    folder = run.scenario_folder(result.id)
    evidence = list(folder.iterdir())
    (folder / FOLDER).mkdir()
    for path in evidence:
        path.rename(folder / FOLDER / path.name)
    return replace(result, folder=f"{folder.name}/{FOLDER}")
