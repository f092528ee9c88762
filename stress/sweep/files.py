"""A sweep's results as files and in words, with a scenario to paste for each finding."""

import json
import re
import textwrap
from dataclasses import asdict
from typing import get_args

from stress.checks.results import count
from stress.errors import StressError
from stress.record import RecordError
from stress.record.codec import from_dict
from stress.record.run_folder import RunFolder
from stress.report import wording
from stress.report.markdown import circumstances, document, escaped, fenced, text_table
from stress.sweep.faults import KINDS
from stress.sweep.operations import OPERATIONS
from stress.sweep.results import FORMAT, Finding, Point, Status, SweepResults

DATA = "sweep.json"
LEGEND = (
    "Each cell is the faults that were delivered and judged, of those that there are to try. "
    "Faults that can have no effect on this operator are in neither number."
)


def read_results(run: RunFolder) -> SweepResults:
    file = run.path / DATA
    try:
        data = json.loads(file.read_bytes())
        if data["format"] > FORMAT:
            raise StressError(f"{file} is of a newer etcd-stress: upgrade this one")
        results = from_dict(SweepResults, data)
    except FileNotFoundError:
        raise StressError(f"{run.path} has no {DATA}: name the folder of a sweep") from None
    except (ValueError, KeyError, TypeError, RecursionError, RecordError) as error:
        raise StressError(f"{file} is damaged ({error}): start a new sweep") from None
    operations = {*results.operations, *(point.operation for point in results.points)}
    kinds = {point.kind for point in results.points}
    if not operations <= set(OPERATIONS) or not kinds <= set(results.kinds) <= set(KINDS):
        raise StressError(f"{file} names an unknown operation or fault: start a new sweep")
    return results


def write_results(run: RunFolder, results: SweepResults) -> str:
    """Returns the account for the terminal."""
    run.write(DATA, json.dumps(asdict(results), indent=1) + "\n")
    summary, grid, headline = run.summary(), _grid(results), _headline(results)
    lines, page = [], [f"## etcd-stress sweep: {headline}", escaped(summary.command)]
    page += circumstances(summary)
    for number, finding in enumerate(results.findings, 1):
        scenario = as_pytest(finding)
        file = run.write(f"finding-{number}.py", scenario)
        title, detail = _title(finding), wording.one_line(finding.detail)
        page += [f"### {escaped(title)}", escaped(detail), escaped(f"Evidence: {finding.evidence}")]
        page.append(fenced(scenario.rstrip()))
        body = [detail, f"evidence: {run.path / finding.evidence}", f"scenario: {file}"]
        lines.append(f"FOUND {title}\n" + textwrap.indent("\n".join(body), "  "))
    notes = [f"{name} is left out: {why}." for name, why in results.left_out.items()]
    missed = [p for p in results.points if p.status in ("not reached", "inconclusive")]
    page += ["### Coverage", f"{_coverage(results)} {LEGEND}", text_table(grid, numbers_from=1)]
    page.append("\n".join(f"- {escaped(each)}" for each in [*notes, *map(_missed, missed)]))
    run.write("sweep.md", document(page))
    coverage = [wording.aligned(grid, str.rjust), LEGEND, _coverage(results), *notes]
    ending = [wording.environment_line(summary), headline, f"Report: {run.path / 'sweep.md'}"]
    return wording.fit_to_publish("\n\n".join(["\n".join(coverage), *lines, "\n".join(ending)]))


def as_pytest(finding: Finding) -> str:
    kinds = dict.fromkeys(point.kind for point in finding.faults)
    name = "_".join(
        re.findall("[a-z0-9]+", f"test {finding.operation} with {' '.join(kinds) or 'no fault'}")
    )
    lines = ["import pytest", "", "from stress.sweep import Tour", "", "", "@pytest.mark.alone"]
    lines += ["@pytest.mark.needs(operator=True, proxy=True)", f"def {name}(etcd):"]
    lines += [f"    # {wording.one_line(_title(finding))}", "    tour = Tour(etcd)"]
    for operation in finding.tour:
        words = [json.dumps(operation)]
        words += [_literal(point) for point in finding.faults if point.operation == operation]
        if operation == finding.operation:
            words += [f"ends_as={json.dumps(finding.ends_as)}"] if finding.ends_as else []
            words += ["last=True"] if "older-view" in kinds else []
        lines.append(f"    tour.do({', '.join(words)})")
    return "\n".join([*lines, "    tour.require_every_fault()", ""])


def _literal(point: Point) -> str:
    if not point.write:
        return f"({json.dumps(point.kind)},)"
    return f"({', '.join(map(json.dumps, point.fault[: 2 + (point.nth > 1)]))})"


def _title(finding: Finding) -> str:
    if not finding.faults:
        return f"{finding.check} fails in {finding.operation} with no fault"
    rate = (
        f"in {finding.failed} of {count(finding.runs, 'run')}" if finding.runs else "not narrowed"
    )
    return f"{finding.check} fails with {' and '.join(map(str, finding.faults))}, {rate}"


def _missed(point: Point) -> str:
    return f"{point}: {point.status}"


def _headline(results: SweepResults) -> str:
    whole = results.planned and not results.count("waiting")
    extent = "the whole sweep" if whole else "a part of the sweep, which --resume goes on with"
    took = wording.duration(results.seconds)
    return f"{count(len(results.findings), 'finding')} in {extent} ({took})"


def _coverage(results: SweepResults) -> str:
    if not results.planned:
        return "The clean runs did not finish, so no fault was tried."
    counts = (f"{n} {status}" for status in get_args(Status) if (n := results.count(status)))
    whole = f"{count(len(results.points), 'fault')} in {count(results.runs, 'run')}"
    return f"Of {whole}: {', '.join(counts) or 'none'}."


def _grid(results: SweepResults) -> list[list[str]]:
    def cell(kind: str, operation: str) -> str:
        statuses = [p.status for p in results.points if (p.kind, p.operation) == (kind, operation)]
        judged = statuses.count("passed") + statuses.count("failed")
        possible = len(statuses) - statuses.count("no effect")
        return f"{judged}/{possible}" if possible else "-"

    operations = [name for name in OPERATIONS if any(p.operation == name for p in results.points)]
    rows = [[kind, *(cell(kind, name) for name in operations)] for kind in results.kinds]
    return [["fault", *operations], *rows]
