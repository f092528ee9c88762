"""An exploration's reports, and a schedule and a scenario for each finding."""

import json
import os
import textwrap
from dataclasses import dataclass
from pathlib import Path

from stress.checks.results import count
from stress.config.settings import Settings
from stress.explore.coverage import grid
from stress.explore.findings import ExplorationResults, Finding
from stress.explore.pytest_export import as_pytest
from stress.explore.runner import replay_command
from stress.record.redaction import redact
from stress.record.run_folder import RunFolder
from stress.record.summary import Summary
from stress.report import wording
from stress.report.html import render_page
from stress.report.markdown import circumstances, document, escaped, fenced, text_table
from stress.report.wording import fit_to_publish

DATA = "explore.json"
PAGE = "explore.html"
LEGEND = "A number counts steps that were taken. 0 was planned, and did not come about."


@dataclass(frozen=True)
class _Entry:
    """A finding in words."""

    finding: Finding
    file: Path
    headline: str
    detail: str
    evidence: str
    replay: str
    scenario: str


def write_exploration(run: RunFolder, results: ExplorationResults, settings: Settings) -> str:
    """Returns the account for the terminal."""
    summary = run.summary()
    entries = [_entry(run, n, each, settings) for n, each in enumerate(results.findings, 1)]
    _write_findings(run, entries)
    run.write(DATA, _json(results, entries))
    run.write("explore.md", _markdown(summary, results, entries))
    page = run.write(PAGE, _html(summary, results, entries))
    return _terminal(summary, results, entries, page)


def _entry(run: RunFolder, number: int, finding: Finding, settings: Settings) -> _Entry:
    shrunk, file = finding.shrunk, run.path / f"finding-{number}.yaml"
    steps = count(len(shrunk.schedule.steps), "step")
    return _Entry(
        finding=finding,
        file=file,
        headline=f"{finding.check}: {steps}, {shrunk.rate}",
        detail=f"{wording.one_line(redact(shrunk.failure.detail))}. "
        f"Found after {wording.duration(finding.found_after_s)}; "
        f"seen in schedule {', '.join(map(str, finding.seen_in))}.",
        evidence=os.path.relpath(shrunk.failure.evidence, run.path),
        replay=replay_command(file, settings),
        scenario=as_pytest(shrunk.schedule, finding.check, f"{finding.check}: {shrunk.rate}"),
    )


def _write_findings(run: RunFolder, entries: list[_Entry]) -> None:
    written = set()
    for number, entry in enumerate(entries, 1):
        text = f"# {wording.one_line(entry.headline)}\n{entry.finding.shrunk.schedule.as_yaml()}"
        written.add(run.write(entry.file.name, text))
        written.add(run.write(f"finding-{number}.py", entry.scenario))
    for repeat in set(run.path.glob("finding-*")) - written:  # it shrank to an earlier one
        repeat.unlink()


def _headline(summary: Summary, results: ExplorationResults) -> str:
    return f"{count(len(results.findings), 'finding')}. Schedules: {wording.counts(summary)}"


def _coverage(results: ExplorationResults) -> str:
    return (
        f"{count(results.covered, 'pair')} of state and action covered, in "
        f"{count(results.steps, 'step')}, of which {len(results.missed)} did not go as written."
    )


def _json(results: ExplorationResults, entries: list[_Entry]) -> str:
    findings = [
        {
            "check": entry.finding.check,
            "found_after_s": round(entry.finding.found_after_s, 1),
            "seen_in": entry.finding.seen_in,
            "file": entry.file.name,
            "schedule": str(entry.finding.shrunk.schedule),
            "steps": len(entry.finding.shrunk.schedule.steps),
            "failed": entry.finding.shrunk.failed,
            "runs": entry.finding.shrunk.runs,
            "evidence": entry.evidence,
        }
        for entry in entries
    ]
    coverage = [pair._asdict() | {"steps": steps} for pair, steps in sorted(results.pairs.items())]
    missed = list(map(redact, results.missed))
    data = {"format": 1, "findings": findings, "coverage": coverage, "missed": missed}
    return json.dumps(data, indent=1) + "\n"


def _terminal(
    summary: Summary, results: ExplorationResults, entries: list[_Entry], page: Path
) -> str:
    table = wording.aligned(grid(results.pairs), str.rjust)
    blocks = ["\n".join([table, LEGEND, _coverage(results)])]
    for entry in entries:
        body = [entry.detail, f"evidence: {page.parent / entry.evidence}", entry.replay]
        body += ["", entry.scenario.rstrip()]
        blocks.append(f"FOUND {entry.headline}\n" + textwrap.indent("\n".join(body), "  "))
    ending = [f"warning: {warning}" for warning in wording.warnings(summary)]
    ending += [wording.environment_line(summary), _headline(summary, results), f"Report: {page}"]
    return fit_to_publish("\n\n".join([*blocks, "\n".join(ending)]))


def _markdown(summary: Summary, results: ExplorationResults, entries: list[_Entry]) -> str:
    blocks = [f"## etcd-stress explore: {_headline(summary, results)}"]
    blocks += [escaped(summary.command), *circumstances(summary)]
    for entry in entries:
        blocks += [f"### {escaped(entry.headline)}", escaped(entry.detail)]
        blocks += [fenced(entry.replay), fenced(entry.scenario.rstrip())]
    blocks += ["### Coverage", f"{_coverage(results)} {LEGEND}"]
    blocks.append(text_table(grid(results.pairs), numbers_from=1))
    blocks.append("\n".join(f"- {escaped(step)}" for step in results.missed))
    return document(blocks)


def _html(summary: Summary, results: ExplorationResults, entries: list[_Entry]) -> str:
    return render_page(
        "stress.explore",
        PAGE,
        summary=summary,
        headline=_headline(summary, results),
        entries=entries,
        coverage=f"{_coverage(results)} {LEGEND}",
        grid=grid(results.pairs),
        missed=results.missed,
    )
