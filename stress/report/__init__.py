"""Record and verdicts to terminal, HTML, Markdown, CSV and JUnit."""

from stress.report.files import write_reports
from stress.report.junit import write_junit

__all__ = ["write_junit", "write_reports"]
