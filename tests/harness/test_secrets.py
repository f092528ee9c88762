"""Whole scenarios that meet secrets, on a stand-in for the cluster."""

import argparse
import asyncio
import base64
import json
import queue
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from stress.clients import blocking
from stress.clients.kube import PODS, SECRETS, KubeError
from stress.config import options
from stress.config.settings import Settings
from stress.record import redaction
from stress.record.events import Expectation
from stress.record.run_folder import RunFolder
from stress.record.secret_values import SecretValues
from stress.record.summary import ScenarioResult, Summary
from stress.report.rejudging import rejudge
from stress.scenario import secrecy
from stress.scenario.run import run_scenario
from tests.harness.talking_cluster import talking_testbed
from tests.harness.test_run_end import run_pytest
from tests.live import planted
from tests.live.scenarios import test_secrets as live

ROOT = Path(__file__).parents[2]
CONFTEST = """
import sys
from contextlib import nullcontext
from pathlib import Path

sys.path.insert(0, {root!r})
from stress.cluster.kind import lifecycle
from stress.pytest_run.handoff import WorkerConfig
from stress.record.run_folder import RunFolder
from tests.harness.talking_cluster import talking_testbed

testbed = talking_testbed(Path({state!r}))
lifecycle.running = lambda settings: nullcontext(testbed)
WorkerConfig.post = lambda self, place: None
WorkerConfig.read = lambda place: WorkerConfig(testbed, RunFolder.open(Path("reports/latest")), 1)
"""
SCENARIO = """
import pytest
from tests.live import planted

VALUES = {values!r}

@pytest.fixture
def untidy(etcd):
    yield
    mine = VALUES[0]
    raise RuntimeError(mine)

def test_it(etcd, untidy, record_property):
    print("printed", *VALUES)
    record_property("noted", VALUES[1])
    planted.plant_and_fail(etcd, VALUES)
"""


@pytest.fixture(autouse=True)
def nothing_known(monkeypatch):
    monkeypatch.setattr(redaction, "known", SecretValues())


@pytest.fixture
def settings():
    parser = argparse.ArgumentParser()
    options.add_to_argparse(parser)
    return Settings.from_args(parser.parse_args([]))


def play(tmp_path, settings, act, **testbed_options):
    run = RunFolder.create(tmp_path / "reports", Summary())
    testbed = talking_testbed(tmp_path, **testbed_options)
    unjudged = ScenarioResult(id="a.py::test_it", tier=None, verdict="inconclusive")
    result = run_scenario(testbed, settings, run, unjudged, act)
    assert not testbed.kube.followers
    return run, {check.name: check for check in result.checks}


def store(etcd, value):
    data = {"word": base64.b64encode(value.encode()).decode()}
    etcd.context.kube.create(SECRETS, "ns", {"metadata": {"name": "s"}, "data": data})


@pytest.mark.parametrize("args", [["--showlocals"], ["-n", "1", "--tb=native"]])
def test_planted_secrets_are_in_no_file_of_the_run_nor_in_the_terminal(tmp_path, args):
    values = planted.new_values()
    conftest = CONFTEST.format(root=str(ROOT), state=str(tmp_path))
    output = run_pytest(
        tmp_path, conftest, SCENARIO.format(values=values), "--junitxml=own.xml", "-rA", *args
    )
    for shown in ("saw [redacted]", "printed [redacted]", "RuntimeError: [redacted]", "1 failed"):
        assert shown in output, output
    files = planted.files_of(RunFolder.open(tmp_path / "reports/latest"))
    log = "teller.5f0e7a1c.main.log"
    for name in ("events.jsonl", "summary.json", "junit.xml", "report.html", log):
        assert "saw [redacted] [redacted] [redacted]" in files[name], name
    assert "saw [redacted]" in files["kubernetes-events.txt"]
    (container,) = yaml.safe_load(files["objects.yaml"])["pods"][0]["spec"]["containers"]
    assert container["args"] == ["--user=root:[redacted]"]
    assert container["env"][0] == {"name": "ETCD_ROOT_PASSWORD", "value": "[redacted]"}
    files |= {"terminal": output, "own.xml": (tmp_path / "own.xml").read_text()}
    assert [name for name, text in files.items() if planted.leaks_in(text, values)] == []


@pytest.mark.parametrize("args", [[], ["-n", "1"]], ids=str)
def test_a_subtests_output_and_title_are_masked(tmp_path, args):
    scenario = """
import logging
from stress.record.redaction import known

def test_it(etcd, subtests):
    value = "Hush" * 3
    known.add(value)
    with subtests.test(f"as {value}", given=value, password="Hu" + "sh1"):
        print("printed", value)
        logging.warning("logged %s", value)
        assert False
"""
    conftest = CONFTEST.format(root=str(ROOT), state=str(tmp_path))
    output = run_pytest(tmp_path, conftest, scenario, "--junitxml=own.xml", *args)
    for shown in ("printed [redacted]", "logged [redacted]", "[as [redacted]]"):
        assert shown in output, output
    for text in (output, (tmp_path / "own.xml").read_text()):
        assert "HushHush" not in text
        assert "Hush1" not in text


@pytest.mark.parametrize(("may_read_secrets", "verdict"), [(True, "pass"), (False, "fail")])
def test_the_live_scenario_tells_whether_a_secret_got_through(
    tmp_path, settings, may_read_secrets, verdict
):
    def act(etcd):
        live.test_planted_secrets_are_in_no_file_of_the_run(etcd, tmp_path / "inner")

    _, checks = play(tmp_path, settings, act, may_read_secrets=may_read_secrets)
    assert "scenario" not in checks
    verdicts = [checks[name].verdict for name in ("saved", "pod", "log", "masked")]
    assert verdicts == ["pass", "pass", verdict, verdict]


def test_a_known_secret_is_never_on_disk_and_the_checks_still_read_it(tmp_path, settings):
    seen = []

    def act(etcd):
        store(etcd, "hunter2-hunter2")
        etcd.expect("own", False, "it said hunter2-hunter2")
        seen.append((etcd.context.folder / "events.jsonl").read_text())
        seen.append(etcd.record().of(Expectation)[0].detail)
        etcd.add_check(lambda record: seen.append(record.of(Expectation)[0].detail))

    run, checks = play(tmp_path, settings, act)
    assert "it said [redacted]" in seen[0]
    assert seen[1:] == ["it said hunter2-hunter2"] * 2
    assert checks["own"].detail == "it said [redacted]"
    (stored,) = run.summary().scenarios
    again, _ = rejudge(run, stored)
    assert {each.name: each.verdict for each in again.checks} == {
        each.name: each.verdict for each in stored.checks
    }


def test_the_variables_of_a_pod_that_has_gone_are_still_known(tmp_path, settings):
    def act(etcd):
        env = [{"name": "API_TOKEN", "value": "hunter2-hunter2"}]
        container = {"name": "main", "command": ["python3", "-c", ""], "args": [], "env": env}
        pod = {"metadata": {"name": "p"}, "spec": {"containers": [container]}}
        etcd.context.kube.create(PODS, "ns", pod)
        etcd.context.kube.delete(PODS, "ns", "p")
        etcd.expect("own", False, "it said hunter2-hunter2")

    _, checks = play(tmp_path, settings, act)
    assert checks["own"].detail == "it said [redacted]"


@pytest.mark.parametrize(
    ("saying", "reason"),
    [("token: expired", "why"), ("token: [redacted]", "why"), ("token: missing", None)],
)
def test_masking_neither_makes_nor_unmakes_a_known_failure(tmp_path, settings, saying, reason):
    entry = {"scenario": "*", "check": "own", "reason": "why", "saying": saying}
    (kind,) = type(settings.target).model_fields["known_failures"].annotation.__args__[:1]
    target = settings.target.model_copy(update={"known_failures": [kind(**entry)]})
    _, checks = play(
        tmp_path,
        replace(settings, target=target),
        lambda etcd: etcd.expect("own", False, "bad token: expired"),
    )
    assert (checks["own"].verdict, checks["own"].known) == ("fail", reason)


def test_what_was_saved_before_another_worker_met_the_secret_is_masked(tmp_path, settings):
    def act(etcd):
        (etcd.context.folder / "logs").mkdir()
        (etcd.context.folder / "logs/operator.log").write_bytes(b"\xff theirs-0123\r\n")
        etcd.expect("own", True, "theirs-0123")
        other = SecretValues()
        other.exchange(tmp_path / secrecy.SHARED_FILE)
        other.add("theirs-0123")

    run, _ = play(tmp_path, settings, act)
    assert next(run.path.glob("*/logs/operator.log")).read_bytes() == b"\xff [redacted]\r\n"
    assert not any("theirs" in text for text in planted.files_of(run).values())
    assert (tmp_path / secrecy.SHARED_FILE).stat().st_mode & 0o777 == 0o600


def test_following_outlasts_a_lost_server_and_ends_with_a_refusal(monkeypatch):
    endings, passed = [KubeError(0, "no answer"), None, KubeError(403, "forbidden")], queue.Queue()

    async def watch(kind, namespace, selector, version):
        yield "ADDED", len(endings)
        if error := endings.pop(0):
            raise error

    async def connect(path):
        return SimpleNamespace(
            **dict.fromkeys(("get", "list", "create", "replace", "patch", "apply", "delete")),
            **dict.fromkeys(("request", "request_text")),
            watch=watch,
            close=lambda: asyncio.sleep(0),
        )

    monkeypatch.setattr(blocking.Kube, "from_kubeconfig", connect)
    monkeypatch.setattr(blocking, "REWATCH_S", 0)
    kube = blocking.BlockingKube(Path("unused"))
    stop = kube.follow(SECRETS, "ns", passed.put)
    assert [passed.get(timeout=10) for _ in range(3)] == [3, 2, 1]
    with pytest.raises(queue.Empty):
        passed.get(timeout=0.1)
    stop()
    kube.close()


@pytest.mark.parametrize("error", ["StressError", "RuntimeError"])
def test_a_commands_error_or_traceback_holds_no_secret(error):
    script = f"""
import sys
from stress import cli
from stress.errors import StressError
from stress.record.redaction import learn
def fail(args):
    learn({json.dumps({"auth": {"rootPassword": "hunter2-hunter2"}})})
    raise {error}("helm said hunter2-hunter2")
cli._with_records = fail
sys.exit(cli.main(["check", "somewhere"]))
"""
    done = subprocess.run([sys.executable, "-"], input=script, capture_output=True, text=True)
    assert done.returncode
    assert "helm said [redacted]" in done.stderr
    assert "hunter2" not in done.stderr
