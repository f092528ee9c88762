"""`--sweep`, with the sweeps and pytest replaced by results written here."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from stress.record.run_folder import RunFolder
from stress.record.summary import ScenarioResult, Summary
from stress.sweep.files import write_results
from tests.mutants import command, runs
from tests.sweep.simulated import POD, Bug, Operator

FOUND = Operator([Bug({f"grow: error-500 at {POD}"})]).sweep()
NO_FAULT = Operator([Bug(set(), shows_in="grow")]).sweep()
NOTHING = Operator().sweep()


@pytest.fixture
def bench(monkeypatch, tmp_path):
    bench = SimpleNamespace(results=FOUND, control="pass", took=1.0, calls=[])

    def launch(argv, **_):
        bench.calls.append(argv)
        reports = Path(dict(arg.partition("=")[::2] for arg in argv)["--stress-reports"])
        if "sweep" in argv and bench.results:
            write_results(RunFolder.create(reports, Summary(duration_s=bench.took)), bench.results)
        elif "pytest" in argv and bench.control:
            played = [ScenarioResult(id="a::b", tier=None, verdict=bench.control)]
            RunFolder.create(reports, Summary(scenarios=played))

    monkeypatch.setattr(
        command, "API_DEFECTS", [SimpleNamespace(name="made-up", category="any", scenario="")]
    )
    monkeypatch.setattr(command.image, "build", lambda: "defective:1")
    monkeypatch.setattr(runs, "subprocess", SimpleNamespace(run=launch))
    bench.main = lambda *args: command.main(["--sweep", "--reuse", f"--reports={tmp_path}", *args])
    return bench


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({}, "found"),
        ({"control": "fail"}, "CONTROL FAILED"),
        ({"control": "inconclusive"}, "CONTROL FAILED"),
        ({"control": None}, "CONTROL FAILED"),
        ({"results": NO_FAULT}, "NEEDS NO FAULT"),
        ({"results": NOTHING}, "NOT FOUND"),
        ({"results": NOTHING, "took": None}, "DID NOT RUN"),
        ({"results": None}, "DID NOT RUN"),
    ],
)
def test_only_a_finding_that_the_real_operator_passes_counts(bench, capsys, change, verdict):
    vars(bench).update(change)
    assert bench.main() == (verdict != "found")
    assert f"  {verdict}  " in capsys.readouterr().out.splitlines()[1]


def test_the_control_plays_the_pasted_scenario_without_the_defect(bench):
    bench.main("--minutes=3")
    sweep, control = bench.calls
    assert {"--minutes=3.0", "--stress-operator-arg=--defect=made-up"} <= set(sweep)
    assert "tour.do(" in Path(control[3]).read_text()
    assert not any("defect" in word for word in control[4:] if "operator" in word.split("=")[0])


def test_no_control_neither_narrows_nor_plays_it_again(bench, capsys):
    assert bench.main("--no-control") == 0
    (sweep,) = bench.calls
    assert "--narrow-runs=0" in sweep
    assert "not narrowed" in capsys.readouterr().out


@pytest.mark.parametrize(("word", "said"), [("--explore", "not both"), ("other", "from made-up")])
def test_bad_arguments_start_nothing(bench, capsys, word, said):
    with pytest.raises(SystemExit):
        bench.main(word)
    assert (said in capsys.readouterr().err, bench.calls) == (True, [])
