"""How soon a rebuilt operator is under test on a kept cluster. Run: python bench/rebuild_speed.py

The clock runs from the start of pytest to the first line of the scenario below. Every build has
the same name, so it logs a word of its own, which the scenario must find in the running operator.
"""

import argparse
import os
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import docker

from stress.clients.kube import PODS
from stress.cluster import deploy, engine
from stress.cluster.images.python_apps import OPERATOR_USER, PythonApps
from stress.cluster.images.source import Images
from stress.cluster.kind import lifecycle
from stress.config.settings import Settings
from stress.record.run_folder import RunFolder
from stress.scenario import Scenario

TARGET_S = 15
ROUNDS = 3
IMAGE = "etcd-stress/rebuilt:dev"
ENTRY_POINT = """
import sys
from stress.operator.main import main
print("{word}")
sys.exit(main())
"""


def test_the_rebuilt_operator_runs(etcd: Scenario) -> None:
    etcd.measure("under_test_s", time.time() - float(os.environ["BENCH_STARTED"]))
    kube, operator = etcd.context.kube, etcd.target.operator
    (pod,) = deploy.operator_pods(kube, etcd.target)
    log = kube.request_text("GET", PODS.path(operator.namespace, pod["metadata"]["name"], "log"))
    etcd.expect("rebuilt", os.environ["BENCH_WORD"] in log, f"its log begins {log[:40]!r}")
    etcd.create(1)


@contextmanager
def rebuilt(client: docker.DockerClient, cluster: str, folder: Path) -> Iterator[str]:
    """Give IMAGE new content, and yield the word that it logs."""
    word, source = f"build-{secrets.token_hex(4)}", folder / "rebuilt.py"
    source.write_text(ENTRY_POINT.format(word=word))
    apps = PythonApps(client, Images(client, cluster))
    built = apps.extend(apps.operator(), "rebuilt", {source.name: source}, "rebuilt", OPERATOR_USER)
    client.images.get(built).tag(*IMAGE.split(":"))
    try:
        yield word
    finally:
        client.images.remove(IMAGE)
        client.images.remove(built)


def seconds_until_under_test(cluster: str, word: str, reports: Path) -> float:
    flags = ["--stress-reuse", f"--stress-operator-image={IMAGE}", f"--stress-reports={reports}"]
    env = {lifecycle.LENT_VARIABLE: cluster, "BENCH_WORD": word, "BENCH_STARTED": str(time.time())}
    command = [sys.executable, "-m", "pytest", "-q", __file__, *flags]
    subprocess.run(command, env=os.environ | env, check=True)
    (result,) = RunFolder.open(reports / "latest").summary().scenarios
    seconds = result.metrics["under_test_s"]
    assert seconds is not None
    return seconds


def main() -> int:
    times = []
    settings = Settings.from_args(argparse.Namespace())
    with lifecycle.lent(settings) as cluster, tempfile.TemporaryDirectory() as folder:
        client = engine.connect().client
        for _ in range(ROUNDS):
            with rebuilt(client, cluster, Path(folder)) as word:
                times.append(seconds_until_under_test(cluster, word, Path(folder, "reports")))
    shown = ", ".join(f"{seconds:.1f}" for seconds in times)
    print(f"a rebuilt operator was under test after {shown} s; the target is {TARGET_S} s")
    return statistics.median(times) > TARGET_S


if __name__ == "__main__":
    sys.exit(main())
