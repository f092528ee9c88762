"""junit.xml. JUnit has no third verdict, so inconclusive is an error of its own type."""

from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from stress.record.run_folder import RunFolder
from stress.record.summary import ScenarioResult, Summary
from stress.report import wording
from stress.report.terminal import explain
from stress.report.wording import fit_to_publish


def write_junit(run: RunFolder, summary: Summary | None = None) -> Path:
    """`summary` stands in for the stored one."""
    summary = summary or run.summary()
    root = Element("testsuites")
    suite = _add(
        root,
        "testsuite",
        name="etcd-stress",
        time=f"{summary.duration_s or 0:.3f}",
        timestamp=f"{datetime.fromtimestamp(summary.started, UTC):%Y-%m-%dT%H:%M:%S}",
    )
    _add_properties(suite, summary.environment)
    for result in summary.scenarios:
        _add_scenario(suite, result)
    ran = {result.id for result in summary.scenarios}
    for node_id, reason in summary.skipped.items():
        if node_id not in ran:
            _add(_add_case(suite, node_id, None), "skipped", type="skipped", message=reason)
    # A CI view shows no warnings, and would call what is there a pass.
    if summary.duration_s is None or not summary.scenarios:
        why = wording.NO_END if summary.duration_s is None else "no scenarios ran"
        _add(
            _add_case(suite, "etcd-stress::the run", None),
            "error",
            type="inconclusive",
            message=why,
        )
    if warnings := wording.warnings(summary):
        _add(suite, "system-err", "\n".join(warnings))

    tags = Counter(element.tag for element in suite.iter())
    totals = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for element in (root, suite):
        element.attrib.update({total: str(tags[tag]) for total, tag in totals.items()})
    indent(root)
    return run.write(
        "junit.xml", f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "unicode")}\n'
    )


def _add_scenario(suite: Element, result: ScenarioResult) -> None:
    case = _add_case(suite, result.id, result.duration_s)
    _add_properties(case, {"tier": result.tier, **result.metrics})
    account = explain(result, Path(result.folder))
    findings = [f"{check.name}: {check.detail}" for check in wording.problems(result)]
    message = wording.one_line(wording.unexplained(result) or "; ".join(findings))
    match wording.outcome(result):
        case "fail":
            _add(case, "failure", account, type="fail", message=message)
        case "inconclusive":
            _add(case, "error", account, type="inconclusive", message=message)
        case "known":
            known = filter(wording.is_known_failure, result.checks)
            reasons = "; ".join(f"{check.name}: {check.known}" for check in known)
            _add(case, "skipped", account, type="known-failure", message=reasons)
        case _ if account:
            _add(case, "system-out", account)


def _add_case(suite: Element, node_id: str, seconds: float | None) -> Element:
    file, _, name = node_id.partition("::")
    module = file.removesuffix(".py").replace("/", ".")
    return _add(suite, "testcase", classname=module, name=name or file, time=f"{seconds or 0:.3f}")


def _add_properties(parent: Element, values: Mapping[str, object]) -> None:
    properties = _add(parent, "properties")
    for name, value in values.items():
        if value is not None:
            _add(properties, "property", name=name, value=str(value))


def _add(parent: Element, tag: str, text: str = "", **attributes: str) -> Element:
    element = SubElement(
        parent, tag, {key: fit_to_publish(value) for key, value in attributes.items()}
    )
    element.text = fit_to_publish(text) or None
    return element
