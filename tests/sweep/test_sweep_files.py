"""A finding's scenario, and text from outside in a sweep's files."""

import ast

import pytest

import stress.sweep
from stress.record.run_folder import RunFolder
from stress.record.summary import Summary
from stress.sweep import files
from stress.sweep.faults import KINDS
from stress.sweep.planning import Run
from stress.sweep.results import Finding, Point
from stress.sweep.tour import END_STATE
from tests.sweep.simulated import POD, Bug, Operator, all_faults, fresh

HOSTILE = [
    '"); import os #\n"""',
    "<script>x</script> [a](b) ![c](d) | `e`",
    "```\n# heading\r\n~~~",
    "\x00\x1b[31m\u2028\u202e\\",
    "\U0001f600 \ud800",
]


@pytest.fixture
def folder(tmp_path):
    return RunFolder.create(tmp_path, Summary())


@pytest.fixture
def calls_of(monkeypatch):
    def calls_of(source):
        calls, names = [], {}

        class Tour:
            def __init__(self, etcd):
                pass

            def do(self, operation, *faults, **keys):
                calls.append((operation, faults, keys))

            def require_every_fault(self):
                calls.append("require")

        monkeypatch.setattr(stress.sweep, "Tour", Tour)
        exec(compile(source, "finding.py", "exec"), names)
        (test,) = (value for name, value in names.items() if name.startswith("test_"))
        assert {mark.name for mark in test.pytestmark} == {"alone", "needs"}
        test(None)
        assert calls.pop() == "require"
        return calls

    return calls_of


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("check", ["converged", END_STATE])
def test_a_pasted_scenario_reproduces_its_finding(calls_of, kind, check):
    for culprit in all_faults([kind])[::7]:
        operator = Operator([Bug({culprit}, check)])
        (finding,) = operator.sweep(fresh([kind])).findings
        calls = calls_of(files.as_pytest(finding))
        points = [Point(name, *fault) for name, faults, _ in calls for fault in faults]
        assert list(map(str, points)) == [culprit]
        again = operator.play(Run(tuple(call[0] for call in calls), tuple(points)))
        assert [failure.name for failure in again.failures] == [check]
        wanted = {"pods/left": "absent"} if check == END_STATE else None
        assert calls[-1][2].get("ends_as") == wanted


def test_an_older_view_is_shown_before_the_cluster_is_deleted(calls_of):
    faults, tour = [Point("grow", "older-view", POD)], ["create", "grow", "delete"]
    rest = {"check": "removed", "detail": "", "evidence": "", "found_after_s": 1}
    calls = calls_of(files.as_pytest(Finding(operation="delete", faults=faults, tour=tour, **rest)))
    assert [name for name, _, keys in calls if keys.get("last")] == ["grow"]


@pytest.mark.parametrize("text", HOSTILE, ids=range(len(HOSTILE)))
def test_text_from_outside_stays_text(folder, calls_of, text):
    results = Operator().sweep()
    point = Point("create", "error-500", f"create pods {text}", 2, "not reached")
    words = dict.fromkeys(("check", "detail", "evidence"), text)
    more = {"ends_as": {text: text}, "also": {text: text}, "found_after_s": 1}
    results.add(Finding(operation="create", faults=[point], tour=["create"], **words, **more))
    results.points.append(point)
    results.part, results.left_out = [text], {text: text}
    said = files.write_results(folder, results)
    assert all(line.isprintable() for line in said.split("\n"))
    source = (folder.path / "finding-1.py").read_text()
    assert len(ast.parse(source).body) == 3
    assert calls_of(source) == [("create", (tuple(point.fault),), {"ends_as": {text: text}})]
    before, _, rest = (folder.path / "sweep.md").read_text().partition("text\nimport pytest")
    fence = before.rpartition("\n")[2]
    inside, _, after = rest.partition(f"\n{fence}\n")
    assert fence not in inside
    prose = before.removesuffix(fence) + after
    assert sum(line.startswith("#") for line in prose.splitlines()) == 3
    assert not [c for c in "<[`" if prose.count(c) != prose.count(f"\\{c}")]
    assert files.read_results(folder) == results


def test_findings_with_one_cause_are_shown_as_one(folder):
    kinds = ["error-500", "crash-after"]
    operator = Operator([Bug({f"grow: {kind} at {POD}"}) for kind in kinds])
    folder.write("finding-2.py", "")
    said = files.write_results(folder, operator.sweep(fresh(kinds)))
    assert (said.count("FOUND"), "1 finding in" in said) == (1, True)
    assert f"also with grow: crash-after at {POD}" in said
    assert [file.name for file in folder.path.glob("finding-*")] == ["finding-1.py"]
