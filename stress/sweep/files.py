"""A sweep's results as files and in words, with a scenario to paste for each finding."""

import json
import math
import re
import textwrap
from dataclasses import asdict
from typing import get_args

from stress.checks.results import count
from stress.errors import StressError
from stress.record import RecordError
from stress.record.codec import from_dict
from stress.record.redaction import redact
from stress.record.run_folder import RunFolder
from stress.report import wording
from stress.report.markdown import circumstances, document, escaped, fenced, text_table
from stress.sweep import planning
from stress.sweep.faults import KINDS, OLDER_VIEW
from stress.sweep.operations import OPERATIONS
from stress.sweep.results import FORMAT, Finding, Point, Status, SweepResults

DATA = "sweep.json"
UNJUDGED: tuple[Status, ...] = ("suspected", "not reached", "inconclusive")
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
    if flaw := _flaw(results):
        raise StressError(f"{file} is damaged ({flaw}): start a new sweep")
    return results


def _flaw(results: SweepResults) -> str | None:
    """What the types allow, but would stop a sweep after its cluster has come up."""
    points = [*results.points, *(point for each in results.findings for point in each.faults)]
    operations = {*results.operations, *results.clean, *(point.operation for point in points)}
    operations.update(name for each in results.findings for name in (each.operation, *each.tour))
    if unknown := (operations - set(OPERATIONS)) | (set(results.kinds) - set(KINDS)):
        return f"it names the unknown operation or fault {min(unknown)!r}"
    if not results.operations or not results.kinds:
        return "it names no operation or no fault"
    for point in results.points:
        is_learned = point.operation in results.clean
        is_reached = planning.tour_of(point.operation, results.left_out)
        if not (point.kind in results.kinds and is_learned and is_reached and point.nth > 0):
            return f"{str(point)!r} is not a fault of this sweep"
    writes = (write for runs in results.clean.values() for run in runs for write in run.writes)
    if not all(results.clean.values()) or any(len(write.split()) < 3 for write in writes):
        return "a clean run is incomplete"
    return None if 0 <= results.seconds < math.inf else "`seconds` is no duration"


def write_results(run: RunFolder, results: SweepResults) -> str:
    """Returns the account for the terminal."""
    run.write(DATA, json.dumps(asdict(results), indent=1) + "\n")
    summary, grid, headline = run.summary(), _grid(results), _headline(results)
    lines, page = [], [f"## etcd-stress sweep: {escaped(headline)}", escaped(summary.command)]
    page += circumstances(summary)
    groups = results.distinct_findings()
    for number, (finding, *alike) in enumerate(groups, 1):
        scenario = as_pytest(finding)
        file = run.write(f"finding-{number}.py", scenario)
        more = [f"also with {' and '.join(map(str, f.faults))}: see {f.evidence}" for f in alike]
        also = {check: where for each in (*alike, finding) for check, where in each.also.items()}
        more += [f"{check} failed too: see {where}" for check, where in also.items()]
        page.append(f"### {escaped(finding.title)}")
        page += [
            _listed([f"what failed: {finding.detail}", f"evidence: {finding.evidence}", *more])
        ]
        page.append(fenced(scenario.rstrip()))
        body = [finding.detail, *more, f"evidence: {run.path / finding.evidence}"]
        said = "\n".join(map(wording.one_line, [*body, f"scenario: {file}"]))
        lines.append(f"FOUND {wording.one_line(finding.title)}\n{textwrap.indent(said, '  ')}")
    # A finding that has been narrowed may have joined another.
    number = len(groups) + 1
    while (stale := run.path / f"finding-{number}.py").exists():
        stale.unlink()
        number += 1
    notes = _notes(results)
    missed = [f"{point}: {point.status}" for point in results.points if point.status in UNJUDGED]
    page += ["### Coverage", f"{_coverage(results)} {LEGEND}", text_table(grid, numbers_from=1)]
    page.append(_listed([*notes, *missed]))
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
    lines += [f"    # {wording.one_line(redact(finding.title))}", "    tour = Tour(etcd)"]
    last_alive = [name for name in finding.tour if name != "delete"][-1:]
    for operation in finding.tour:
        words = [_quoted(operation)]
        words += [_literal(point) for point in finding.faults if point.operation == operation]
        if operation == finding.operation and finding.ends_as:
            pairs = (f"{_quoted(key)}: {_quoted(value)}" for key, value in finding.ends_as.items())
            words.append(f"ends_as={{{', '.join(pairs)}}}")
        if OLDER_VIEW in kinds and operation in last_alive:
            words.append("last=True")
        lines.append(f"    tour.do({', '.join(words)})")
    return "\n".join([*lines, "    tour.require_every_fault()", ""])


def _literal(point: Point) -> str:
    if not point.write:
        return f"({_quoted(point.kind)},)"
    nth = f", {point.nth}" * (point.nth > 1)
    return f"({_quoted(point.kind)}, {_quoted(point.write)}{nth})"


def _quoted(text: str) -> str:
    """JSON has the usual quotes, but Python would not join its surrogate pairs."""
    return json.dumps(text) if text.isascii() else ascii(text)


def _listed(lines: list[str]) -> str:
    return "\n".join(f"- {escaped(line)}" for line in lines)


def _notes(results: SweepResults) -> list[str]:
    reasons = dict(results.left_out)
    for name in results.operations:
        if not planning.tour_of(name, results.left_out):
            reasons.setdefault(name, "it follows an operation that is")
    if results.planned:
        reasons |= dict.fromkeys(planning.unlearned(results), "its clean runs proved nothing")
    return [wording.one_line(f"{name} is left out: {why}.") for name, why in reasons.items()]


def _headline(results: SweepResults) -> str:
    extent = "the whole sweep"
    if not results.planned or results.count("waiting") or planning.unlearned(results):
        extent = "a part of the sweep, which --resume goes on with"
    elif planning.NEVER_ENDS in results.left_out.values():
        extent = "a part of the sweep, since an operation does not end"
    elif results.part:
        extent = f"the part of the sweep with {wording.one_line(' '.join(results.part))}"
    if unjudged := results.count(*UNJUDGED):
        extent += f"; {count(unjudged, 'fault')} not judged"
    took = wording.duration(results.seconds)
    return f"{count(len(results.distinct_findings()), 'finding')} in {extent} ({took})"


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
