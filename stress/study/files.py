"""The study's reports: study.html, study.md, study.csv and study.svg."""

from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from markupsafe import Markup

from stress.record.run_folder import RunFolder
from stress.report import wording
from stress.report.html import asset, render_page
from stress.report.markdown import document, escaped, text_table
from stress.report.spreadsheet import csv_text
from stress.study.answers import answers, measured_on
from stress.study.chart import STYLE, chart
from stress.study.curve import curve
from stress.study.plan import CONTROL
from stress.study.results import StudyResults, Table
from stress.study.verdicts import StudyAnswer

HOW_TO_READ = (
    "A figure is its median, with its range and n. Two arms differ only if each has n of 3 or "
    "more, their ranges don't meet, the medians are a tenth apart, and a t-test corrected for the "
    "number of figures agrees. The 95% interval of each difference follows in brackets. “Within "
    "the noise” means that it rules out a large one: twice a latency, or a quarter of anything "
    "else. “Too few to tell” means that it does not. “Unfinished” is a percentile that falls among "
    "requests with no answer in the window, or a cluster that never became healthy."
)


@dataclass(frozen=True)
class _Section:
    title: str
    method: str
    answers: list[StudyAnswer]
    charts: list[Markup]
    grids: dict[str, list[list[str]]]  # by budget; the first row holds the headings


def write_study(run: RunFolder, results: StudyResults) -> Path:
    """Returns the path of study.html."""
    by_part = [list(tables) for _, tables in groupby(results.tables, lambda table: table.part)]
    where = f"Measured on {measured_on(results.summary)}."
    sections = [_section(tables) for tables in by_part]
    palette = asset("report.css").partition("\nbody {")[0]
    headlines = (chart(t, t[0].description.figures[0], where, palette + STYLE) for t in by_part)
    if headline := next(filter(None, headlines), None):
        run.write("study.svg", f"{headline}\n")
    run.write("study.csv", _csv(results))
    run.write("study.md", _markdown(results, sections))
    return run.write("study.html", _html(results, sections))


def _section(tables: list[Table]) -> _Section:
    description = tables[0].description
    charted = (f for f in description.figures if f.decides or f.key == "light_p99")
    charts = (
        [curve(tables)] if tables[0].part == "capacity" else [chart(tables, f) for f in charted]
    )
    grids = {table.budget: _grid(table) for table in tables}
    method = f"{description.method} {tables[0].load}"
    return _Section(description.title, method, answers(tables), list(filter(None, charts)), grids)


def _grid(table: Table) -> list[list[str]]:
    contrasts = {
        "A/A control" if b.name.endswith(CONTROL) else f"{b.name} against {a.name}": (
            table.outcomes_in_words(a, b)
        )
        for a, b in table.pairs
    }
    rows = [["figure", *(arm.name for arm in table.arms), *contrasts]]
    if any(arm.cgroups for arm in table.arms):
        classes = ["; ".join(sorted(arm.cgroups)) for arm in table.arms]
        rows.append(["read from the cgroup", *classes, *[""] * len(contrasts)])
    for figure in (each for each in table.description.figures if table.has(each.key)):
        samples = [arm.samples.get(figure.key, []) for arm in table.arms]
        rows.append(
            [
                figure.heading,
                *(figure.summary(sample, with_unit=False) for sample in samples),
                *(outcomes[figure.key] for outcomes in contrasts.values()),
            ]
        )
    return rows


def _answer_rows(results: StudyResults) -> list[list[str]]:
    rows = ([each.question, each.budget, each.verdict] for each in answers(results.tables))
    return [["question", "on", "answer"], *rows]


def _member_rows(results: StudyResults) -> list[list[str]]:
    return [
        [
            wording.short_name(trial.id),
            cluster,
            wording.figure(sum(by_pod.values())),
            ", ".join(wording.figure(by_pod[pod]) for pod in sorted(by_pod)),
        ]
        for trial, reading in results.readings
        for cluster, by_pod in reading.member_cpu_s.items()
    ]


def _html(results: StudyResults, sections: list[_Section]) -> str:
    return render_page(
        "stress.study",
        "study.html",
        results=results,
        answers=_answer_rows(results),
        sections=sections,
        members=_member_rows(results),
        how_to_read=HOW_TO_READ,
        chart_style=Markup(STYLE),
    )


def _markdown(results: StudyResults, sections: list[_Section]) -> str:
    summary = results.summary
    blocks = ["## etcd-stress: QoS study"]
    blocks += [f"> **Error:** {escaped(error)}" for error in results.errors]
    blocks += [text_table(_answer_rows(results)), escaped(wording.environment_line(summary))]
    blocks += [escaped(summary.command), HOW_TO_READ]
    blocks += [f"> {escaped(note)}" for note in results.notes]
    for section in sections:
        blocks += [f"### {section.title}", escaped(section.method)]
        blocks.append("\n".join(f"- On {a.budget}: {escaped(a.evidence)}" for a in section.answers))
        for budget, rows in section.grids.items():
            blocks += [f"On {budget}:", text_table(rows)]
    return document(blocks)


def _csv(results: StudyResults) -> str:
    """A row for each measurement."""
    rows: list[list[str | float]] = [["part", "cpus", "round", "arm", "figure", "value"]]
    for trial, reading in results.readings:
        members = [
            (trial.arm, f"cpu_s {pod}", cpu_s)
            for by_pod in reading.member_cpu_s.values()
            for pod, cpu_s in by_pod.items()
        ]
        rows += [
            [trial.part, trial.cpus, trial.round, arm, key, round(value, 4)]
            for arm, key, value in (*reading.values, *members)
        ]
    return csv_text(rows)
