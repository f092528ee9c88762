"""The reports that a run's folder holds for people to read."""

from pathlib import Path

from stress.record.run_folder import RunFolder
from stress.record.summary import Summary
from stress.report.html import html_report
from stress.report.markdown import markdown_summary
from stress.report.spreadsheet import scenarios_csv

PAGE = "report.html"


def write_reports(run: RunFolder, summary: Summary | None = None) -> Path:
    """Returns the path of report.html. `summary` stands in for the stored one."""
    summary = summary or run.summary()
    run.write("summary.md", markdown_summary(summary))
    run.write("scenarios.csv", scenarios_csv(summary))
    return run.write(PAGE, html_report(run, summary))


def is_stripped(run: RunFolder) -> bool:
    """Whether its scenarios' folders were removed after it was drawn: the pages are all it has."""
    scenarios = run.summary().scenarios
    kept = any(path.is_dir() for path in run.path.iterdir())
    return bool(scenarios) and not kept and (run.path / PAGE).is_file()
