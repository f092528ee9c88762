"""The reports that a run's folder holds for people to read."""

from pathlib import Path

from stress.record.run_folder import RunFolder
from stress.record.summary import Summary
from stress.report.html import html_report
from stress.report.markdown import markdown_summary
from stress.report.spreadsheet import scenarios_csv


def write_reports(run: RunFolder, summary: Summary | None = None) -> Path:
    """Returns the path of report.html. `summary` stands in for the stored one."""
    summary = summary or run.summary()
    run.write("summary.md", markdown_summary(summary))
    run.write("scenarios.csv", scenarios_csv(summary))
    return run.write("report.html", html_report(run, summary))
