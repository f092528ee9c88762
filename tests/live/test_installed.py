"""A user's path: the wheel in a clean environment, an empty folder, and a kept cluster."""

import json
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from stress.cluster import cache, tools

CHECKOUT = Path(__file__).parents[2]

VERDICTS = """
import time

def test_frozen(etcd):
    cluster = etcd.create(3)
    with etcd.step("freeze in secret"):
        time.sleep(0.5)
        cluster.processes(*cluster.followers()).freeze(3)

def test_unproven(etcd):
    etcd.presume(False, "the moon is full")
"""


class User:
    def __init__(self, home, env):
        self.home, self.env = home, env

    def run(self, *command, expect=0):
        done = subprocess.run(
            command, cwd=self.home, env=self.env, text=True, capture_output=True, timeout=600
        )
        assert done.returncode == expect, done.stdout + done.stderr
        return done.stdout + done.stderr

    def kubectl(self, *args):
        return self.run(tools.tool_path("kubectl"), "--kubeconfig=kubeconfig", *args)

    def summary(self):
        return json.loads((self.home / "reports/latest/summary.json").read_text())


@pytest.fixture(scope="module")
def user(tmp_path_factory, held_engine, plain_environment):
    home, tree = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("installed")
    # A cache of its own keeps `up` and `down` away from the developer's kept clusters.
    (tree / "cache").mkdir()
    (tree / "cache/tools").symlink_to(cache.root() / "tools")
    (tree / "kubeconfig").write_text("not YAML, so that reading it would fail: [")
    env = plain_environment | held_engine.env
    env |= {"ETCD_STRESS_CACHE": str(tree / "cache"), "KUBECONFIG": str(tree / "kubeconfig")}
    user = User(home, env | {"PATH": f"{tree}/venv/bin:{env['PATH']}"})
    user.run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tree, CHECKOUT)
    user.run(sys.executable, "-m", "venv", tree / "venv")
    pins = ["--constraint", CHECKOUT / "requirements.txt"]
    user.run("pip", "install", "--no-compile", *pins, *tree.glob("*.whl"))
    try:
        user.run("etcd-stress", "setup")
        user.run("etcd-stress", "up", "--kubeconfig", "kubeconfig")
        yield user
    finally:
        removed = user.run("etcd-stress", "down")
    name = re.search(r"Removed (\S+)\.", removed)[1]
    assert not held_engine.client.containers.list(all=True, filters={"name": name})
    assert (tree / "kubeconfig").read_text().startswith("not YAML")


def test_shipped_scenario_runs_under_a_quota(user):
    output = user.run(
        *("etcd-stress", "run", "-k", "burstable", "--stress-reuse", "--stress-cpus=1500m")
    )
    assert "building" not in output
    summary = user.summary()
    assert [scenario["verdict"] for scenario in summary["scenarios"]] == ["pass"]
    assert (summary["environment"]["cpus"], summary["environment"]["cpu_mode"]) == (1.5, "quota")


def test_examples_in_the_docs_pass_with_no_conftest(user):
    examples = re.findall(
        r"```python\n(.*?)```", (CHECKOUT / "docs/scenarios.md").read_text(), re.S
    )
    (user.home / "test_docs.py").write_text("\n".join(examples))
    user.run("pytest", "test_docs.py", "--stress-reuse")
    assert {scenario["verdict"] for scenario in user.summary()["scenarios"]} == {"pass"}


def test_failure_says_what_broke_and_keeps_the_evidence(user):
    (user.home / "test_verdicts.py").write_text(VERDICTS)
    output = user.run("pytest", "test_verdicts.py", "--stress-reuse", "--stress-seed=7", expect=1)
    assert "1 failed, 1 inconclusive" in output
    for part in ("write-gap", "freeze in secret", "pytest test_verdicts.py::test_frozen", "seed=7"):
        assert part in output
    evidence = user.home / "reports/latest" / user.summary()["scenarios"][0]["folder"]
    assert "kind: EtcdCluster" in (evidence / "objects.yaml").read_text()
    assert "Scheduled" in (evidence / "kubernetes-events.txt").read_text()
    assert len(list(evidence.glob("logs/*.log"))) == 4  # three members and the operator
    junit = ElementTree.parse(user.home / "reports/latest/junit.xml")
    assert [error.get("type") for error in junit.iter("error")] == ["inconclusive"]
    assert "write-gap" in user.run("etcd-stress", "check", "reports/latest", expect=1)


def test_inconclusive_fails_the_run_unless_allowed(user):
    (user.home / "test_verdicts.py").write_text(VERDICTS)
    command = ("pytest", "test_verdicts.py::test_unproven", "--stress-reuse")
    user.run(*command, expect=1)
    assert "the moon is full" in user.run(*command, "--stress-allow-inconclusive")


def test_helm_installs_the_chart_and_the_example_applies_as_it_is(user):
    """Last, because it replaces the operator that the harness installed."""
    namespace = "--namespace=etcd-operator-system"
    image_path = "--output=jsonpath={.spec.template.spec.containers[0].image}"
    repository, tag = user.kubectl("get", "deployment/etcd-operator", namespace, image_path).split(
        ":"
    )
    helm = (tools.tool_path("helm"), "--kubeconfig=kubeconfig", namespace)
    chart = ("etcd-operator", CHECKOUT / "charts/etcd-operator")
    (user.home / "installed.yaml").write_text(user.run(*helm, "template", *chart, "--include-crds"))
    user.kubectl("delete", namespace, "--filename=installed.yaml", "--cascade=foreground")
    values = f"image.repository={repository},image.tag={tag}"
    user.run(
        *(*helm, "install", *chart, "--wait", f"--set-string={values}"),
        "--set=operator.maxConcurrentReconciles=0",
    )
    user.kubectl("apply", "--filename", CHECKOUT / "examples/etcdcluster.yaml")
    user.kubectl("wait", "etcdcluster/example", "--for=condition=Available", "--timeout=60s")
    assert "1000 workers" in user.kubectl("logs", namespace, "deployment/etcd-operator")
