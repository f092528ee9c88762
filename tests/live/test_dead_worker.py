"""A worker that dies leaves the next scenario the operator that the run installed."""

from stress.record.run_folder import RunFolder
from tests.live.test_testbed_faults import launch

DIES_WITH_A_TRAP_ARMED = """
import os, pathlib, signal, pytest
from stress.clients.kube import NAMESPACES

pytestmark = pytest.mark.tier3

def test_dies(etcd):
    pathlib.Path("namespace").write_text(etcd.context.namespace)
    etcd.operator.trap(etcd.target.failpoints.after_add)
    os.kill(os.getpid(), signal.SIGKILL)

def test_only_scales(etcd):
    left = etcd.context.kube.get(NAMESPACES, None, pathlib.Path("namespace").read_text())
    assert not left or left["metadata"].get("deletionTimestamp")
    etcd.create(1).scale(2)
"""


def test_a_dead_workers_trap_does_not_hold_the_next_scenario(tmp_path, plain_environment):
    run = launch(tmp_path, plain_environment, DIES_WITH_A_TRAP_ARMED, "-n", "1")
    try:
        status = run.wait(400)
    finally:
        run.kill()
    log = (tmp_path / "pytest.log").read_text()
    summary = RunFolder.open(tmp_path / "reports/latest").summary()
    died, scaled = summary.scenarios
    assert (status, died.verdict, scaled.verdict) == (1, "inconclusive", "pass"), log
    assert "worker" in [check.name for check in died.checks]
    assert summary.duration_s is not None
