"""What the judge makes of a simulated record."""

from stress.checks import Record, judge


def alarms(events):
    """The results that are not a pass."""
    return [result for result in judge(Record(events)) if result.verdict != "pass"]


def describe(result):
    at = "" if result.t is None else f" at {result.t:.2f}"
    return f"{result.name}: {result.verdict}{at}: {result.detail}"
