"""The command, with the cluster replaced by a simulated operator."""

import json
import signal
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from stress import cli
from stress.sweep import command
from stress.sweep.faults import KINDS
from tests.sweep.simulated import POD, Bug, Operator

SMALL = "--faults=error-500"
CULPRIT = f"grow: error-500 at {POD}"


@pytest.fixture
def bench(monkeypatch, tmp_path, capsys):
    bench = SimpleNamespace(operator=Operator(), clusters=0, folder=tmp_path / "reports/latest")

    def running(settings):
        bench.clusters += 1
        return nullcontext(SimpleNamespace(environment={}, lacks={}))

    def runner(testbed, settings, run, results):
        bench.operator.results = results
        return bench.operator

    def sweep(*flags):
        code = cli.main(["sweep", *flags])
        return code, "".join(capsys.readouterr())

    monkeypatch.setattr(command.lifecycle, "running", running)
    monkeypatch.setattr(command, "SweepRunner", runner)
    monkeypatch.chdir(tmp_path)
    bench.sweep, bench.resume = sweep, f"--resume={bench.folder}"
    bench.data = lambda: json.loads((bench.folder / "sweep.json").read_text())
    handler = signal.getsignal(signal.SIGTERM)
    yield bench
    signal.signal(signal.SIGTERM, handler)


def test_a_whole_sweep_of_a_sound_operator(bench):
    code, said = bench.sweep()
    assert (code, "0 findings in the whole sweep (" in said) == (0, True)


@pytest.mark.parametrize("flag", [SMALL, "--operations=grow", "--shard=2/7"])
def test_a_part_is_not_called_the_whole(bench, flag):
    code, said = bench.sweep(flag)
    assert (code, f"in the part of the sweep with {flag} (" in said) == (0, True)


@pytest.mark.parametrize(
    ("operator", "code", "allowed", "words"),
    [
        ({"bugs": [Bug({CULPRIT})]}, 1, 1, f"FOUND converged fails with {CULPRIT}, in 2 of 2"),
        ({"bugs": [Bug(set(), shows_in="grow")]}, 1, 1, "shrink is left out"),
        ({"delivery": lambda _: None}, 1, 1, "proves nothing"),
        ({"delivery": lambda _: "refused"}, 1, 1, "proves nothing"),
        ({"doubts": lambda run: True}, 1, 1, "proves nothing"),
        ({"doubts": lambda run: "replace-data" in run.tour}, 1, 0, "clean runs proved nothing"),
        ({"doubts": lambda run: run.points and len(run.tour) == 2}, 1, 0, "5 faults not judged"),
    ],
)
def test_the_exit_code_is_0_only_for_what_was_proved(bench, operator, code, allowed, words):
    bench.operator = Operator(**operator)
    found, said = bench.sweep(SMALL)
    assert (found, words in said) == (code, True)
    assert bench.sweep(SMALL, "--allow-inconclusive")[0] == allowed


def test_shards_partition_the_kinds(bench):
    kinds = []
    for number in (1, 2, 3):
        bench.sweep(f"--shard={number}/3", "--minutes=0")
        kinds += bench.data()["kinds"]
    assert sorted(kinds) == sorted(KINDS)


def test_a_sweep_with_no_time_proves_nothing_and_can_be_resumed(bench):
    code, said = bench.sweep(SMALL, "--minutes=0")
    assert (code, "which --resume goes on with" in said) == (1, True)
    assert bench.sweep(bench.resume, "--seed=5")[0] == 0
    assert {point["status"] for point in bench.data()["points"]} == {"passed"}


def test_ctrl_c_while_narrowing_keeps_the_failure(bench):
    def interrupt(run):
        if len(run.points) == 1:
            raise KeyboardInterrupt

    bench.operator = Operator([Bug({CULPRIT})], before=interrupt)
    code, said = bench.sweep(SMALL)
    assert (code, "not narrowed" in said) == (cli.INTERRUPTED, True)
    bench.operator = Operator([Bug({CULPRIT})])
    code, said = bench.sweep(bench.resume)
    assert (code, said.count("FOUND"), "not narrowed" in said) == (1, 1, False)


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        *((f"--minutes={text}", "--minutes") for text in ("-1", "nan", "inf", "20m", "")),
        ("--findings=0", "--findings"),
        ("--narrow-runs=1.5", "--narrow-runs"),
        ("--faults=crash-afterr", "crash-after"),
        ("--faults=", "--faults"),
        ("--operations=grow;shrink", "--operations"),
        ("--shard=1/99", "no more shards"),
        ("--resume=nowhere", "is not a run"),
    ],
)
def test_a_bad_flag_is_refused_before_any_cluster(bench, flag, words):
    code, said = bench.sweep(flag)
    assert (code, words in said, bench.clusters) == (cli.BAD_INPUT, True, 0)


@pytest.mark.parametrize("flag", [SMALL, "--operations=", "--shard=1/2", "--etcd-version=3.6"])
def test_a_resumed_sweep_tests_what_it_began_with(bench, flag):
    bench.sweep("--minutes=0")
    assert (bench.sweep(bench.resume, flag)[0], bench.clusters) == (cli.BAD_INPUT, 1)


FINDING = {"check": "c", "detail": "", "faults": [], "evidence": "", "found_after_s": 1}


@pytest.mark.parametrize(
    "damage",
    [
        *("", "[]", "null", '{"format": 1', '{"format": 1}'),
        {"format": 2},
        {"format": "1"},
        {"seconds": float("nan")},
        {"kinds": ["busy-429"]},
        {"operations": ["fly"]},
        {"clean": {}},
        {"left_out": {"create": ""}},
        {"points": [{"operation": "grow", "kind": "error-500", "status": "fine"}]},
        {"points": [], "clean": {"grow": []}},
        {"points": [], "clean": {"grow": [{"writes": ["x"], "state": {}, "seconds": 1}]}},
        {"findings": [FINDING | {"operation": "fly", "tour": []}]},
    ],
    ids=lambda damage: str(damage)[:40],
)
def test_a_damaged_file_is_refused_before_any_cluster(bench, damage):
    bench.sweep(SMALL)
    text = damage if isinstance(damage, str) else json.dumps(bench.data() | damage)
    (bench.folder / "sweep.json").write_text(text)
    code, said = bench.sweep(bench.resume)
    assert (code, "sweep.json is " in said, bench.clusters) == (cli.BAD_INPUT, True, 1)
