"""A scenario that only the machine spoiled runs once more. One that failed as well does not."""

import pytest

from stress.record.run_folder import RunFolder
from tests.live.test_testbed_faults import launch

FROZEN_ONCE = """
import pathlib, time, pytest

pytestmark = pytest.mark.alone

def freeze_the_node_once(etcd, mark):
    if not pathlib.Path(mark).exists():
        pathlib.Path(mark).touch()
        testbed = etcd.context.testbed
        node = testbed.engine.client.containers.get(f"{testbed.name}-control-plane")
        node.pause()
        time.sleep(3)
        node.unpause()
        return True

def test_spoiled(etcd):
    cluster = etcd.create(1)
    freeze_the_node_once(etcd, "spoiled")
    cluster.write_keys(20)

def test_spoiled_and_wrong(etcd):
    etcd.create(1)
    assert not freeze_the_node_once(etcd, "wrong")
"""


@pytest.mark.nightly
def test_only_what_the_machine_spoiled_is_run_again(tmp_path, plain_environment):
    run = launch(tmp_path, plain_environment, FROZEN_ONCE, "-n", "2")
    try:
        run.wait(600)
    finally:
        run.kill()
    log = (tmp_path / "pytest.log").read_text()
    folder = RunFolder.open(tmp_path / "reports/latest")
    spoiled, wrong = sorted(folder.summary().scenarios, key=lambda each: each.id)
    assert (wrong.verdict, wrong.earlier_attempts) == ("fail", []), log
    assert spoiled.verdict == "pass", log
    assert [each.verdict for each in spoiled.earlier_attempts] == ["inconclusive"], log
    assert list((folder.path / spoiled.earlier_attempts[0].folder).glob("events.jsonl*"))
    assert "was run once more" in log
    assert "1 failed, 1 passed" in log
