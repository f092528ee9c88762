"""A user's path: the wheel in a clean environment, an empty folder, and a kept cluster."""

import json
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from stress.checks import Record, fault_spans
from stress.cluster import cache, tools
from stress.record.codec import read_events
from stress.record.events import WalFsync
from stress.record.run_folder import EVENTS, RunFolder
from tests import manual
from tests.live.ensemble import project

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

SCHEDULE = """
format: 1
start: {size: 3, leader: last}
steps:
  - {do: pause, member: follower}
  - {do: heal, after_s: 1}
  - {do: kill, member: leader, when: settled}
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

    def scenarios(self):
        return {each["id"].rpartition("::")[2]: each for each in self.summary()["scenarios"]}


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


@pytest.fixture(scope="module")
def maintainer(user, held_engine, tmp_path_factory):
    """Of another operator. They follow the guide, on the user's kept cluster."""
    home = tmp_path_factory.mktemp("ensemble")
    project.write_repository(home)
    manual.write_files_of_the_guide(home)
    image = project.build_image(held_engine.client)
    options = f"--stress-reuse --stress-operator-image={image}"
    return User(home, user.env | {"PYTEST_ADDOPTS": options})


def checks_of(scenario):
    return {check["name"]: check for check in scenario["checks"]}


def test_shipped_scenario_runs_under_a_quota(user):
    output = user.run(
        *("etcd-stress", "run", "-k", "burstable", "--stress-reuse", "--stress-cpus=1500m")
    )
    assert "building" not in output
    summary = user.summary()
    assert [scenario["verdict"] for scenario in summary["scenarios"]] == ["pass"]
    assert (summary["environment"]["cpus"], summary["environment"]["cpu_mode"]) == (1.5, "quota")


def test_examples_in_the_docs_pass_with_no_conftest(user):
    examples = manual.examples("scenarios.md", "python")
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


def test_inconclusive_alone_fails_the_run_even_if_allowed(user):
    (user.home / "test_verdicts.py").write_text(VERDICTS)
    command = ("pytest", "test_verdicts.py::test_unproven", "--stress-reuse")
    user.run(*command, expect=1)
    assert "the moon is full" in user.run(*command, "--stress-allow-inconclusive", expect=1)


def test_replay_strikes_the_members_that_the_roles_name(user):
    (user.home / "schedule.yaml").write_text(SCHEDULE)
    user.run("etcd-stress", "replay", "schedule.yaml", "--reuse")
    run = RunFolder.open(user.home / "reports/latest")
    (result,) = run.summary().scenarios
    faults = fault_spans(Record(read_events(run.events_path(result))))
    assert result.verdict == "pass"
    assert [each.label for each in faults] == ["pause of etcd-0", "kill of etcd-2"]
    assert (run.path / "report.html").exists()


def test_tier_1_runs_on_an_operator_of_another_shape(maintainer):
    output = maintainer.run(
        *("etcd-stress", "run", "-m", "tier1", "-n", "2", "-p", "checks"),
        "--stress-profile=patient",
    )
    ran, skipped = maintainer.scenarios(), maintainer.summary()["skipped"]
    not_passed = {
        name: {c["name"]: c["known"] for c in each["checks"] if c["verdict"] != "pass"}
        for name, each in ran.items()
    }
    assert not_passed == {
        "test_bring_up_keeps_a_keyset[1]": {},
        "test_bring_up_keeps_a_keyset[3]": {},
        "test_scale_1_3_1": {},
        "test_member_is_burstable_with_no_limit": {"qos": "members ask for 20m"},
    }
    assert {name.rpartition("::test_")[2]: reason for name, reason in skipped.items()} == {
        name: f"the target ensemble does not claim {features}"
        for name, features in {
            "deleted_pod_returns_with_its_id_and_data": "volumes",
            "single_member_is_guarded_until_a_maintenance_window": (
                "disruption-budget, pod-annotations"
            ),
            "rollout_of_one_member_is_an_announced_outage": "rollouts, volumes",
            "unsupported_edits_are_refused_with_a_condition": "spec-validation, upgrades",
        }.items()
    }
    assert "3 passed, 1 failed as expected, 4 skipped" in output
    stale = "durability passed, but the target lists it as a known failure (mended long ago)"
    assert " ".join(output.split()).count(stale) == 1

    scaling = ran["test_scale_1_3_1"]
    checks = checks_of(scaling)
    assert {"durability", "linearizable", "hashes", "few-elections"} <= checks.keys()
    assert "2 members added and 2 removed" in checks["identity"]["detail"]
    assert scaling["metrics"]["etcd_cpu_s"] > 0
    evidence = maintainer.home / "reports/latest" / scaling["folder"]
    logs = [file.read_text() for file in evidence.glob("logs/seat*.log")]
    assert len(logs) >= 3
    for started_with in ("client-cert-auth = true", '"election-timeout":"2s"'):
        assert sum(started_with in log for log in logs) >= 3
    events = Record(read_events(evidence / EVENTS))
    assert events.of(WalFsync), "etcd's metrics were not read over TLS"


def test_scenario_in_the_guide_cuts_that_operators_peer_port(maintainer):
    maintainer.run("pytest", "test_mine.py")
    (scenario,) = maintainer.scenarios().values()
    assert scenario["verdict"] == "pass"
    assert {"faults", "durability", "linearizable"} <= checks_of(scenario).keys()


@pytest.mark.nightly
def test_install_from_a_git_url_runs_a_shipped_scenario(user, tmp_path):
    # A repository of its own has the work that is not yet committed, and needs no checkout by git.
    user.run("git", "init", "--bare", tmp_path)
    git = ("git", "-C", CHECKOUT, f"--git-dir={tmp_path}", f"--work-tree={CHECKOUT}")
    user.run(*git, "add", "--all")
    author = ("-c", "user.name=test", "-c", "user.email=test@example.org")
    user.run(*git, *author, "commit", "--no-gpg-sign", "--message=all")
    user.run("pip", "install", "--no-deps", "--force-reinstall", f"git+file://{tmp_path}")
    assert f"etcd-stress @ git+file://{tmp_path}@" in user.run("pip", "freeze")
    user.run("etcd-stress", "setup")
    user.run("etcd-stress", "run", "-k", "burstable", "--stress-reuse")
    assert [each["verdict"] for each in user.scenarios().values()] == ["pass"]


@pytest.mark.nightly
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
