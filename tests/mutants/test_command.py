"""The runner's verdicts, with the cluster and pytest replaced by summaries written here."""

from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from stress.record.run_folder import RunFolder
from stress.record.summary import CheckResult, ScenarioResult, Summary, worst
from stress.targets import load_target
from tests.mutants import command, runs
from tests.mutants.defects import DEFECTS

DEFECT = DEFECTS["no-recovery-after-crash"]
PASSED = {"converged": "pass"}
CAUGHT = dict.fromkeys(DEFECT.checks, "fail")


@pytest.fixture
def bench(monkeypatch, tmp_path):
    bench = SimpleNamespace(control=PASSED, defective=CAUGHT, calls=[], lending=[])

    @contextmanager
    def lent(settings):
        bench.lending.append("up")
        yield "lent-cluster"
        bench.lending.append("down")

    def run_pytest(argv, env, **_):
        flags = dict(arg.partition("=")[::2] for arg in argv)
        bench.calls.append((flags, env.get("ETCD_STRESS_CLUSTER")))
        verdicts = bench.defective if "--stress-operator-image" in flags else bench.control
        if verdicts:
            checks = [CheckResult(name=n, verdict=v, detail="") for n, v in verdicts.items()]
            verdict = worst(verdicts.values())
            result = ScenarioResult(id=DEFECT.scenario, tier=3, verdict=verdict, checks=checks)
            RunFolder.create(Path(flags["--stress-reports"]), Summary(scenarios=[result]))

    monkeypatch.delenv("ETCD_STRESS_CLUSTER", raising=False)
    monkeypatch.setattr(command, "lifecycle", SimpleNamespace(lent=lent))
    monkeypatch.setattr(command.image, "build", lambda: "defective:1")
    monkeypatch.setattr(runs, "subprocess", SimpleNamespace(run=run_pytest))
    bench.main = lambda *args: command.main([DEFECT.name, f"--reports={tmp_path}", *args])
    return bench


@pytest.mark.parametrize(
    ("control", "defective", "verdict"),
    [
        (PASSED, CAUGHT, "caught"),
        (PASSED, CAUGHT | {"restarts": "fail"}, "caught"),
        (PASSED, PASSED, "GOT THROUGH"),
        (PASSED, {"restarts": "fail"}, "WRONG CHECK"),
        (PASSED, CAUGHT | PASSED, "WRONG CHECK"),
        (PASSED, dict.fromkeys(DEFECT.checks, "inconclusive"), "INCONCLUSIVE"),
        (PASSED, None, "DID NOT RUN"),
        (CAUGHT, CAUGHT, "CONTROL FAILED"),
        ({"evidence": "inconclusive"}, CAUGHT, "CONTROL FAILED"),
        (None, CAUGHT, "CONTROL FAILED"),
    ],
)
def test_only_the_expected_checks_after_a_passing_control_count(
    bench, capsys, control, defective, verdict
):
    bench.control, bench.defective = control, defective
    assert bench.main() == (0 if verdict == "caught" else 1)
    lines = capsys.readouterr().out.splitlines()
    assert any(line.startswith(DEFECT.name) and line.endswith(f"  {verdict}") for line in lines)


def test_an_earlier_catch_does_not_stand_in_for_a_run_that_never_began(bench):
    assert bench.main() == 0
    bench.defective = None
    assert bench.main() == 1


def test_the_control_and_the_defect_share_a_cluster_a_seed_and_a_target(bench):
    bench.main()
    (control, first), (defective, second) = bench.calls
    assert (first, second, bench.lending) == ("lent-cluster", "lent-cluster", ["up", "down"])
    assert control["--stress-seed"] == defective["--stress-seed"]
    assert control["--stress-target"] == defective["--stress-target"]
    assert load_target(control["--stress-target"]).limits.step_s == runs.STEP_S
    assert "--stress-operator-arg" not in control
    assert defective["--stress-operator-arg"] == f"--defect={DEFECT.name}"


def test_reuse_makes_no_cluster_and_no_control_makes_one_run(bench):
    assert bench.main("--reuse", "--no-control") == 0
    ((flags, cluster),) = bench.calls
    assert "--stress-reuse" in flags
    assert (cluster, bench.lending) == (None, [])


def test_an_unknown_defect_is_refused_before_anything_starts(bench, capsys):
    with pytest.raises(SystemExit, match="2"):
        bench.main("no-such")
    assert "no defect is named no-such" in capsys.readouterr().err
    assert not bench.lending
