"""Makes text from anywhere safe to put in a report."""

from stress.record.redaction import redact
from stress.report.wording import printable


def fit_to_publish(text: str) -> str:
    return printable(redact(text))
