import csv
import json
import re
from xml.etree import ElementTree

import pytest

from stress.record.summary import CheckResult, ScenarioResult
from stress.report import write_junit, write_reports
from tests.report.saved_runs import GAP_AT, frozen, healthy, new_run, save, save_log

AWKWARD = "a|b <i>&]]> \x00\x1b\udc80\uffff ```"


@pytest.fixture
def run(tmp_path):
    return new_run(tmp_path)


def put(run, name, verdict, *checks, **fields):
    run.put(
        ScenarioResult(id=name, tier=1, verdict=verdict, checks=[*checks], duration_s=1, **fields)
    )


def check(verdict, detail="why", **fields):
    return CheckResult(name="gaps", verdict=verdict, detail=detail, **fields)


def test_junit_gives_each_outcome_an_element_of_its_own(run):
    put(run, "t/a.py::passes", "pass", check("pass"))
    put(run, "t/a.py::fails", "fail", check("fail"), rerun="pytest -k fails")
    put(run, "t/a.py::unsure", "inconclusive", check("inconclusive"))
    put(run, "t/a.py::known", "pass", check("fail", known="no transfer"))
    with run.edit() as summary:
        summary.skipped["t/a.py::skips"] = "no failpoints"
    suite = ElementTree.parse(write_junit(run)).find("testsuite")
    outcomes = {
        case.get("name"): [(e.tag, e.get("type"), e.get("message")) for e in case if e.attrib]
        for case in suite.iter("testcase")
    }
    assert outcomes == {
        "passes": [],
        "fails": [("failure", "fail", "gaps: why")],
        "unsure": [("error", "inconclusive", "gaps: why")],
        "known": [("skipped", "known-failure", "gaps: no transfer")],
        "skips": [("skipped", "skipped", "no failpoints")],
    }
    assert [suite.get(n) for n in ("tests", "failures", "errors", "skipped")] == list("5112")
    assert "pytest -k fails" in suite.find(".//failure").text


def test_any_text_leaves_junit_well_formed(run):
    put(run, AWKWARD, "fail", check("fail", AWKWARD), metrics={AWKWARD: 1})
    failure = ElementTree.parse(write_junit(run)).find(".//failure")
    assert r"a|b <i>&]]> \x00\x1b\udc80\uffff" in failure.text


def test_markdown_puts_failures_first_and_keeps_names_as_text(run):
    put(run, "fine_name", "pass")
    put(run, AWKWARD, "fail", check("fail", "```\n# heading"))
    write_reports(run)
    text = (run.path / "summary.md").read_text()
    assert text.startswith("## etcd-stress: 1 failed, 1 passed")
    assert "# heading" in text.split("````")[1]
    failed, passed = text.splitlines()[-2:]
    assert failed.startswith(r"| **fail** | 1 | a\|b \<i\>")
    assert passed.startswith("| pass | 1 | fine_name |")


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " \r\n=1"])
def test_csv_text_is_never_a_formula_and_numbers_stay_numbers(run, text):
    put(run, text, "pass", metrics={text: -1.5, "unmeasured": None})
    write_reports(run)
    with (run.path / "scenarios.csv").open(newline="") as file:
        headings, row = csv.reader(file)
    assert row[0] == headings[-2] == f"'{text.strip()}"
    assert row[-2:] == ["-1.5", ""]


def test_no_report_holds_a_credential(run):
    with run.edit() as summary:
        summary.command = "pytest --stress-operator-arg=--token=hush1"
        summary.warnings = ["cannot reach https://me:hush2@example.test"]
    leak = check("fail", "Authorization: Bearer hush3", t=GAP_AT)
    result = save(run, "a", frozen(step="password=hush4"), checks=[leak], rerun="x --token hush5")
    key = ["-----BEGIN EC PRIVATE KEY-----", *["hush6"] * 20, "-----END EC PRIVATE KEY-----"]
    lines = [*key, '{"client-key-data": "hush7"}', "eyJhush8hush8.eyJhush8hush8.hush8", "harmless"]
    save_log(run, result, "operator.log", [(GAP_AT, line) for line in lines])
    assert "harmless" in write_reports(run).read_text()
    write_junit(run)
    for name in ("report.html", "summary.md", "scenarios.csv", "junit.xml"):
        assert re.findall(r"hush\d", (run.path / name).read_text()) == []


def test_a_damaged_missing_or_escaping_record_costs_no_other_its_timeline(run):
    save(run, "whole", healthy())
    damaged = run.events_path(save(run, "damaged", healthy()))
    damaged.write_text(damaged.read_text() + "nonsense\n")
    run.events_path(save(run, "missing", healthy())).unlink()
    save(run, "escaping", healthy())
    with run.edit() as summary:
        summary.scenarios[-1].folder = ".."
    page = write_reports(run).read_text()
    assert page.count("The record is incomplete") == 3
    assert page.count('class="timeline"') == 2


def test_a_linked_log_is_not_read(run, tmp_path):
    log = save_log(run, save(run, "a", frozen()), "c-0.log", [(GAP_AT, "not of this run")])
    assert "not of this run" in write_reports(run).read_text()
    log.symlink_to(log.rename(tmp_path / "outside.log"))
    assert "not of this run" not in write_reports(run).read_text()


def test_a_very_long_record_is_thinned_but_keeps_its_slowest_write(run, monkeypatch):
    monkeypatch.setattr("stress.report.timeline.MOST_WRITES", 50)
    events = healthy()
    next(e for e in events if getattr(e, "key", "") == "once/77").end += 0.4
    save(run, "a", events)
    data = re.search(r'json">(.*?)</script>', write_reports(run).read_text())[1]
    latencies = json.loads(data)["clusters"][0]["acked"]["ms"]
    assert len(latencies) <= 50
    assert max(latencies) == 405


def test_a_name_cannot_reverse_the_text_after_it(run):
    put(run, "a\u202eb", "fail", check("fail"))
    write_reports(run)
    for name in ("report.html", "summary.md", "scenarios.csv"):
        assert "\u202e" not in (run.path / name).read_text()
