"""What is the testbed's fault is named as such, at once, and is never the operator's failure."""

import json
import os
import signal
import subprocess
import sys
import time
from importlib.resources import files

import psutil
import pytest
import yaml

from stress.cluster import engine
from stress.cluster.offline import private_engine
from stress.record.run_folder import RunFolder
from stress.waiting import poll
from tests.live.test_interruptions import cluster_name, leftovers

ENDLESS = """
import pathlib, pytest

@pytest.mark.alone
@pytest.mark.parametrize("number", range(6))
def test_endless(etcd, number):
    cluster = etcd.create(1)
    pathlib.Path("running").touch()
    cluster.wait_until("never", lambda view: False, 300)
"""
STUCK = """
import pytest
from stress.scenario import Kind

pytestmark = pytest.mark.alone

def test_no_room(etcd):
    etcd.operator.configure(cpu_request="64")
    etcd.create(1)

def test_held(etcd):
    cluster = etcd.create(3)
    with cluster.hold_down(cluster.followers()[0]):
        cluster.settle()

def test_no_volume(etcd):
    kube, classes = etcd.context.kube, Kind("storage.k8s.io/v1", "storageclasses")
    broken = {"provisioner": "absent.example", "metadata": {"name": "broken", "annotations": {
        "storageclass.kubernetes.io/is-default-class": "true"}}}
    kube.create(classes, None, broken)
    try:
        etcd.create(1)
    finally:
        kube.delete(classes, None, "broken")

def test_crash(etcd):
    etcd.create(1).set_options(["--no-such-flag"])
"""


def launch(folder, environment, scenarios, *args):
    (folder / "test_it.py").write_text(scenarios)
    with (folder / "pytest.log").open("w") as log:
        command = [sys.executable, "-m", "pytest", *args]
        return subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)


def kill_container(suffix):
    return lambda name: engine.running_engine().client.containers.get(name + suffix).kill()


def kill_engine(name):
    if not engine.running_engine().private:
        pytest.skip("only a private engine is the test's to stop")
    mark = f"--host={private_engine.address()}"
    (daemon,) = (
        each
        for each in psutil.process_iter(["name", "cmdline"])
        if each.info["name"] == "dockerd" and mark in (each.info["cmdline"] or ())
    )
    os.kill(daemon.pid, signal.SIGKILL)


@pytest.mark.nightly
@pytest.mark.parametrize(
    ("kill", "args", "said"),
    [
        (kill_container("-control-plane"), ("-n", "2"), "control-plane has stopped"),
        (kill_container("-observer"), (), "the observer has stopped"),
        (kill_engine, (), "the Docker engine has stopped"),
    ],
    ids=["node", "observer", "engine"],
)
def test_a_death_stops_the_run_as_inconclusive(tmp_path, plain_environment, kill, args, said):
    log = tmp_path / "pytest.log"
    run = launch(tmp_path, plain_environment, ENDLESS, "--stress-allow-inconclusive", *args)
    try:
        assert poll((tmp_path / "running").exists, 300), log.read_text()
        kill(name := cluster_name(log))
        killed = time.monotonic()
        assert poll(lambda: said in log.read_text(), 10), log.read_text()
        print(f"said after {time.monotonic() - killed:.1f} s")
        assert run.wait(120) == pytest.ExitCode.TESTS_FAILED, log.read_text()
    finally:
        run.kill()
    summary = RunFolder.open(tmp_path / "reports/latest").summary()
    assert {each.verdict for each in summary.scenarios} == {"inconclusive"}
    assert len(summary.scenarios) <= 2
    assert any(said in warning for warning in summary.warnings)
    assert poll(lambda: not leftovers(name), 90, 1), leftovers(name)


@pytest.mark.nightly
def test_a_stuck_cluster_is_reported_with_its_cause(tmp_path, plain_environment):
    target = yaml.safe_load((files("stress.targets") / "builtin/reference.yaml").read_text())
    (tmp_path / "target.yaml").write_text(
        json.dumps(target | {"limits": {"step_s": 12, "create_s": 15}})
    )
    run = launch(tmp_path, plain_environment, STUCK, "--stress-target=target.yaml")
    try:
        assert run.wait(600) == pytest.ExitCode.TESTS_FAILED
    finally:
        run.kill()
    folder = RunFolder.open(tmp_path / "reports/latest")
    verdicts = [each.verdict for each in folder.summary().scenarios]
    assert verdicts[:1] + verdicts[2:] == ["inconclusive", "inconclusive", "fail"]
    held = {check.name: check.verdict for check in folder.summary().scenarios[1].checks}
    assert held["converged"] != "pass"
    assert held["hashes"] == "pass"  # the member had the time to return
    for file in (tmp_path / "pytest.log", folder.path / "summary.md"):
        for said in ("the testbed has no node", "Insufficient cpu", "no volume", "no-such-flag"):
            assert said in file.read_text(), file.read_text()
