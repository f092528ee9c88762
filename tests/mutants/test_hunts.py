"""The verdicts of `--explore`, with the child runs replaced by files written here."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from stress import cli
from stress.record.run_folder import RunFolder
from stress.record.summary import ScenarioResult, Summary
from tests.mutants import command, runs

FINDING = {
    "check": "volumes",
    "found_after_s": 61.0,
    "file": "finding-1.yaml",
    "schedule": "start at 2; scale 1",
    "steps": 1,
    "failed": 4,
    "runs": 5,
}


@pytest.mark.parametrize(
    ("findings", "control", "verdict"),
    [
        ([FINDING], "pass", "found"),
        ([FINDING], "fail", "CONTROL FAILED"),
        ([FINDING], "inconclusive", "CONTROL FAILED"),
        ([FINDING | {"steps": 5}], "pass", "TOO LONG"),
        ([FINDING | {"failed": 3}], "pass", "FLAKY"),
        ([], "pass", "NOT FOUND"),
        (None, "pass", "DID NOT RUN"),
    ],
)
def test_only_a_short_steady_finding_that_the_real_operator_passes_counts(
    monkeypatch, tmp_path, capsys, findings, control, verdict
):
    def child(argv, **_):
        args = cli._parser().parse_args(argv[3:])
        assert bool(args.stress_operator_image) == (args.command == "explore")
        if findings is not None:
            result = ScenarioResult(id="schedule", tier=None, verdict=control)
            summary = Summary(scenarios=[result], duration_s=1)
            run = RunFolder.create(Path(args.stress_reports), summary)
            run.write("explore.json", json.dumps({"findings": findings}))

    monkeypatch.setattr(command.image, "build", lambda: "defective:1")
    monkeypatch.setattr(runs, "subprocess", SimpleNamespace(run=child))
    status = command.main(["--explore", "--reuse", f"--reports={tmp_path}", "volume-kept"])
    assert status == (verdict != "found")
    assert f"  {verdict}  " in capsys.readouterr().out.splitlines()[1]
