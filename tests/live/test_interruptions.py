"""However a run ends, nothing of it is left within a minute, and its record can be read."""

import re
import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

from stress.cluster import cleanup, engine
from stress.cluster.images.source import Images
from stress.cluster.kind import lifecycle
from stress.cluster.offline import private_engine
from stress.record.codec import read_events
from stress.record.events import Op
from stress.record.run_folder import RunFolder
from stress.waiting import poll

pytestmark = pytest.mark.nightly  # each test creates a cluster

ENDLESS = """
import pathlib, time

def test_endless(etcd):
    etcd.create(1).write_keys(10)
    pathlib.Path("running").touch()
    time.sleep(300)
"""


@pytest.fixture
def start(tmp_path, plain_environment):
    (tmp_path / "test_endless.py").write_text(ENDLESS)
    engine_was_running = private_engine.is_running()

    @contextmanager
    def started(*args, log="pytest.log"):
        with (tmp_path / log).open("w") as output:
            command = [sys.executable, "-m", "pytest", *args]
            run = subprocess.Popen(
                command,
                cwd=tmp_path,
                env=plain_environment,
                stdout=output,
                stderr=output,
                # A shell's background job ignores Ctrl-C, and its children inherit that.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        try:
            yield run
        finally:
            run.kill()
            run.wait()

    yield started
    assert poll(lambda: private_engine.is_running() == engine_was_running, 60)


def cluster_name(log):
    found = poll(lambda: re.search(r"kind cluster (etcd-stress-\w+)", log.read_text()), 120)
    assert found, log.read_text()
    return found[1]


def leftovers(name):
    left = [cleanup.state_folder(name)] if cleanup.state_folder(name).exists() else []
    left += [
        p for p in psutil.process_iter(["cmdline"]) if name in " ".join(p.info["cmdline"] or ())
    ]
    if left:
        return left
    with lifecycle.reaped(lifecycle.new_name()):  # a stopped engine could still hold some
        client = engine.connect().client
        named = {"name": name}
        return [
            *client.containers.list(all=True, filters=named),
            *client.networks.list(filters=named),
            *client.volumes.list(filters=named),
        ]


def assert_cleaned_up_with_a_record(folder):
    name = cluster_name(folder / "pytest.log")
    assert poll(lambda: not leftovers(name), 60, 1), leftovers(name)
    run = RunFolder.open(folder / "reports/latest")
    (scenario,) = run.summary().scenarios
    assert scenario.verdict == "inconclusive"
    assert sum(isinstance(event, Op) for event in read_events(run.events_path(scenario))) >= 10


@pytest.mark.parametrize(
    ("signal_number", "args"),
    [(signal.SIGINT, ()), (signal.SIGKILL, ("-n", "2"))],
    ids=["ctrl-c", "sigkill-with-workers"],
)
def test_signal_in_a_scenario(start, tmp_path, signal_number, args):
    with start(*args) as run:
        assert poll((tmp_path / "running").exists, 180), (tmp_path / "pytest.log").read_text()
        workers = [p for p in psutil.Process(run.pid).children() if "-c" in p.cmdline()]
        run.send_signal(signal_number)
        assert run.wait(60) != 0
    assert_cleaned_up_with_a_record(tmp_path)
    assert poll(lambda: not any(p.is_running() and p.status() != "zombie" for p in workers), 30)


def test_sigkill_while_the_cluster_is_being_created(start, tmp_path):
    with start() as run:
        name = cluster_name(tmp_path / "pytest.log")
        client = engine.running_engine().client
        assert poll(lambda: client.containers.list(filters={"name": name}), 60)
        run.kill()
    assert poll(lambda: not leftovers(name), 60, 1), leftovers(name)


def test_failed_set_up_spares_another_run_which_sigterm_then_ends(start, tmp_path):
    with start() as first:
        assert poll((tmp_path / "running").exists, 180), (tmp_path / "pytest.log").read_text()
        client = engine.running_engine().client
        not_a_node = Images(client, "").python()
        elsewhere = "--stress-reports=second"  # or its error would become `latest`
        with start(f"--stress-node-image={not_a_node}", elsewhere, log="second.log") as second:
            assert second.wait(120) == pytest.ExitCode.USAGE_ERROR
        assert "Traceback" not in (tmp_path / "second.log").read_text()
        assert not leftovers(cluster_name(tmp_path / "second.log"))
        survivors = client.containers.list(filters={"name": cluster_name(tmp_path / "pytest.log")})
        assert len(survivors) == 3  # the node, the observer and the provisioner
        first.terminate()
        assert first.wait(60) == pytest.ExitCode.INTERRUPTED
    assert_cleaned_up_with_a_record(tmp_path)
    assert (tmp_path / "reports/latest/report.html").exists()
