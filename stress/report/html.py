"""report.html: one file, with its styles, script and data inside."""

import base64
import hashlib
import json
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.resources import files

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from stress.record.events import End
from stress.record.run_folder import RunFolder
from stress.record.summary import CheckResult, ScenarioResult, Summary
from stress.report import wording
from stress.report.evidence import evidence_files, read_record
from stress.report.logs import LogLine, lines_around
from stress.report.timeline import timeline
from stress.report.wording import fit_to_publish


@dataclass(frozen=True, slots=True)
class _Finding:
    check: CheckResult
    anchor: str
    t: float  # the record's end, for a check that names no moment
    lines: list[LogLine]


@dataclass(frozen=True, slots=True)
class _Section:
    result: ScenarioResult
    anchor: str
    name: str
    outcome: str
    notes: list[str]
    findings: list[_Finding]
    timeline: Markup | None
    files: dict[str, str]  # name to path from the run's folder


def html_report(run: RunFolder, summary: Summary) -> str:
    ordered = wording.failures_first(summary.scenarios)
    sections = [_section(run, result, f"s{number}") for number, result in enumerate(ordered)]
    script = asset("report.js")
    return render_page(
        "stress.report",
        "report.html",
        summary=summary,
        started=f"{datetime.fromtimestamp(summary.started, UTC):%Y-%m-%d %H:%M} UTC",
        scenarios=sections,
        troubled=[section for section in sections if section.outcome != "pass"],
        script=Markup(script),
        script_hash=Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
    )


def render_page(package: str, name: str, /, **values: object) -> str:
    """Fills a template of the package's `page` folder, which extends base.html."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(each, "page") for each in (package, "stress.report")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: fit_to_publish(value) if type(value) is str else value,
    )
    environment.filters["short_name"] = wording.short_name
    style = Markup(asset("report.css"))
    return environment.get_template(name).render(values, wording=wording, style=style)


def asset(name: str) -> str:
    return (files("stress.report") / "page" / name).read_text(encoding="utf-8")


def _section(run: RunFolder, result: ScenarioResult, anchor: str) -> _Section:
    record, damage = read_record(run, result)
    notes = [f"The record is incomplete: {damage}"] if damage else []
    if not damage and not record.of(End):
        notes.append(f"The record was cut short at {record.duration:.1f} s.")

    checks = [*wording.problems(result), *filter(wording.is_known_failure, result.checks)]
    moments = [record.duration if check.t is None else check.t for check in checks]
    evidence = evidence_files(run, result)
    logs = [path for name, path in evidence.items() if name.endswith(".log")]
    excerpts = lines_around(logs, record.begin.started, moments)

    data = None
    try:
        if record.duration:
            text = json.dumps(timeline(record, checks), separators=(",", ":"), allow_nan=False)
            data = Markup(text.replace("<", "\\u003c"))  # or a name could close its element
    except Exception as error:  # the verdicts are still worth showing
        notes.append(f"The timeline could not be drawn: {type(error).__name__}: {error}")
    return _Section(
        result=result,
        anchor=anchor,
        name=wording.short_name(result.id),
        outcome=wording.outcome(result),
        notes=notes,
        findings=[
            _Finding(check, f"{anchor}-log{number}", t, lines)
            for number, (check, t, lines) in enumerate(zip(checks, moments, excerpts, strict=True))
        ],
        timeline=data,
        files={name: path.relative_to(run.path).as_posix() for name, path in evidence.items()},
    )
