"""`--stress-kubeconfig`, on a cluster that was made separately and that others use too."""

import codecs
import json
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

from stress.clients.kube import (
    ADMISSION_BINDINGS,
    ADMISSION_POLICIES,
    CONFIG_MAPS,
    EVENTS,
    NAMESPACES,
    NODES,
    PODS,
    Kind,
    KubeError,
)
from stress.cluster import cleanup
from stress.cluster.existing.ownership import CRDS, RUN_LABEL
from stress.record.codec import read_events
from stress.record.events import Disk, Pod
from stress.record.run_folder import RunFolder
from stress.waiting import poll
from tests.live.separate_cluster import separate_cluster

pytestmark = pytest.mark.nightly  # three nodes take minutes on two cores

CHECKOUT = Path(__file__).parents[2]
COMMAND = Path(sys.executable).with_name("etcd-stress")
CLUSTER_ROLES = Kind("rbac.authorization.k8s.io/v1", "clusterroles")
WATCHED = (
    *(NAMESPACES, CRDS, CLUSTER_ROLES, CONFIG_MAPS, ADMISSION_POLICIES, ADMISSION_BINDINGS),
    Kind("v1", "persistentvolumes"),
    *(Kind(CLUSTER_ROLES.api_version, f"{each}bindings") for each in ("role", "clusterrole")),
)

OWN_SCENARIOS = """
import pathlib, time

import pytest

def test_held_down(etcd):
    cluster = etcd.create(1)
    with cluster.hold_new_pods():
        pass

def test_unmarked_node_fault(etcd):
    etcd.hog()

@pytest.mark.needs(cgroups=True)
def test_reads_cgroups(etcd):
    raise AssertionError

def test_endless(etcd):
    pathlib.Path("running").touch()
    time.sleep(300)
"""


def spare(item):
    """The cluster's own provisioner replaces each unclaimed volume that a run takes."""
    return item.get("status", {}).get("phase") == "Available"


class User:
    def __init__(self, cluster, registry, home, env):
        self.kube, self.registry, self.home, self.env = cluster.kube, registry, home, env
        self.kubeconfig = yaml.safe_load(cluster.kubeconfig.read_text())
        saved_on_windows = yaml.safe_dump(self.kubeconfig).replace("\n", "\r\n").encode()
        (home / "shared.yaml").write_bytes(codecs.BOM_UTF8 + saved_on_windows)

    @contextmanager
    def running(self, *args):
        where = ["--stress-kubeconfig=shared.yaml", f"--stress-registry={self.registry}"]
        with (self.home / "pytest.log").open("w") as log:
            run = subprocess.Popen(
                [COMMAND, "run", *where, *args], cwd=self.home, env=self.env, stdout=log, stderr=log
            )
        try:
            yield run
        finally:
            run.kill()
            run.wait()

    def run(self, *args, expect):
        with self.running(*args) as run:
            assert run.wait(420) == expect, self.output()

    def output(self):
        return (self.home / "pytest.log").read_text()

    def report(self):
        return RunFolder.open(self.home / "reports/latest")

    def pulls_for_members(self):
        pulled = self.kube.request("GET", EVENTS.path(), params={"fieldSelector": "reason=Pulled"})
        of_pods = ((each["involvedObject"]["name"], each["message"]) for each in pulled["items"])
        return {said for pod, said in of_pods if re.fullmatch(r"etcd-\d+", pod)}

    def everything(self):
        """What would show any change to an object, a new one or a missing one."""
        objects = {
            (kind.plural, meta.get("namespace"), meta["name"], meta["resourceVersion"])
            for kind in WATCHED
            for meta in (item["metadata"] for item in self.kube.list(kind, None) if not spare(item))
        }
        return objects | {json.dumps(node["spec"]) for node in self.kube.list(NODES, None)}

    @contextmanager
    def holding(self, kind, name, **fields):
        self.kube.create(kind, None, {"metadata": {"name": name}, **fields})
        try:
            yield
        finally:
            self.kube.delete(kind, None, name)
            assert poll(lambda: not self.kube.get(kind, None, name), 60)

    def assert_left_as(self, before):
        name = re.search(r"as the run (\S+)", self.output())[1]
        assert poll(lambda: not cleanup.state_folder(name).exists(), 120, 0.5)
        assert poll(lambda: self.everything() == before, 30, 0.5), self.everything() ^ before


@pytest.fixture(scope="module")
def shared_cluster():
    with separate_cluster() as (cluster, registry):
        # It even has the label of a run, though of another.
        labels = {RUN_LABEL: "etcd-stress-other", "etcd-stress/scenario": ""}
        metadata = {"name": "bystander", "labels": labels}
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
        cluster.kube.apply(NAMESPACES, None, namespace, "a-neighbour")
        assert poll(lambda: cluster.kube.get(CONFIG_MAPS, "bystander", "kube-root-ca.crt"), 30)
        yield cluster, registry


@pytest.fixture
def user(shared_cluster, tmp_path, plain_environment):
    (tmp_path / "decoy").write_text("not YAML, so that reading it would fail: [")
    env = plain_environment | {"KUBECONFIG": str(tmp_path / "decoy")}
    return User(*shared_cluster, tmp_path, env)


def by_name(found):
    return {node_id.rpartition("::test_")[2]: value for node_id, value in found}


def is_established(crd):
    conditions = crd["status"]["conditions"] or []
    return any((c["type"], c["status"]) == ("Established", "True") for c in conditions)


def test_foreign_crd_is_refused_with_nothing_changed(user):
    crd = yaml.safe_load((CHECKOUT / "charts/etcd-operator/crds/etcdclusters.yaml").read_text())
    name = crd["metadata"]["name"]
    with user.holding(CRDS, name, spec=crd["spec"]):
        assert poll(lambda: is_established(user.kube.get(CRDS, None, name)), 30)
        before = user.everything()
        user.run("-k", "burstable", expect=pytest.ExitCode.USAGE_ERROR)
        assert f"already has customresourcedefinitions/{name}" in user.output()
        assert "pushing" not in user.output()
        user.assert_left_as(before)


def test_tiers_pass_with_cpu_figures_and_leave_nothing(user):
    before = user.everything()
    chosen = "keyset[3] or burstable or reply_is_lost or leader_killed"
    pulls = set()
    with user.running("-k", chosen, "-n", "2") as child:
        poll(lambda: pulls.update(user.pulls_for_members()) or child.poll() is not None, 420, 2)
    assert child.returncode == pytest.ExitCode.OK, user.output()
    assert {"already present" in said for said in pulls} == {True}, pulls
    run = user.report()
    summary = run.summary()
    results = by_name((result.id, result) for result in summary.scenarios)
    assert [result.verdict for result in results.values()] == ["pass"] * 3, user.output()
    assert (summary.environment["cpus"], summary.environment["nodes"]) == (None, 2)
    assert summary.warnings == []
    assert "acts on a node" in by_name(summary.skipped.items())["leader_killed"]
    for result in results.values():
        for figure in ("etcd_cpu_s", "operator_cpu_s", "etcd_peak_memory_bytes", "peak_busy_cores"):
            assert result.metrics[figure], (result.id, figure)
        assert result.metrics["api_writes"], "the operator's calls pass through the proxy"
        assert "cpu-budget" not in {check.name for check in result.checks}
    assert results["promotion_whose_reply_is_lost"].metrics["crashes_delivered"] == 1

    events = list(read_events(run.events_path(results["bring_up_keeps_a_keyset[3]"])))
    assert len({e.node for e in events if isinstance(e, Pod) and e.cluster and e.node}) == 2
    assert not any(isinstance(event, Disk) for event in events)
    # A graceful end would be an exit code of 0.
    events = read_events(run.events_path(results["promotion_whose_reply_is_lost"]))
    operator_exits = {e.last_exit_code for e in events if isinstance(e, Pod) and not e.cluster}
    assert 137 in operator_exits

    key = user.kubeconfig["users"][0]["user"]["client-key-data"][64:128].encode()
    assert not [path for path in run.path.rglob("*") if path.is_file() and key in path.read_bytes()]
    user.assert_left_as(before)


@contextmanager
def host_paths_forbidden(user):
    name, why = "no-host-paths", "host paths are forbidden here"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"]}
    allowed = "!has(object.spec.volumes) || !object.spec.volumes.exists(v, has(v.hostPath))"
    policy = {
        "matchConstraints": {"resourceRules": [{**rule, "resources": ["pods"]}]},
        "validations": [{"expression": allowed, "message": why}],
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    volumes = [{"name": "trial", "hostPath": {"path": "/tmp"}}]
    spec = {"containers": [{"name": "trial", "image": "trial"}], "volumes": volumes}

    def in_force():
        trial = {"metadata": {"name": "trial"}, "spec": spec}
        try:
            user.kube.request("POST", PODS.path("bystander"), trial, params={"dryRun": "All"})
        except KubeError as error:
            return why in str(error)
        return False

    with (
        user.holding(ADMISSION_POLICIES, name, spec=policy),
        user.holding(ADMISSION_BINDINGS, name, spec=binding),
    ):
        assert poll(in_force, 30)
        # The controller manager writes the policy's status once.
        assert poll(lambda: user.kube.get(ADMISSION_POLICIES, None, name).get("status"), 30)
        yield why


def test_figures_are_null_without_the_daemon_set_and_sigkill_leaves_nothing(user):
    (user.home / "test_own.py").write_text(OWN_SCENARIOS)
    with host_paths_forbidden(user) as why:
        before = user.everything()
        with user.running("test_own.py") as run:
            poll(lambda: (user.home / "running").exists() or run.poll() is not None, 300)
            assert (user.home / "running").exists(), user.output()
            assert user.kube.list(ADMISSION_POLICIES, None, RUN_LABEL)
        user.assert_left_as(before)
    summary = user.report().summary()
    held = by_name((result.id, result) for result in summary.scenarios)["held_down"]
    assert held.verdict == "pass", held.checks
    assert held.metrics["acked_writes"]
    for figure in ("etcd_cpu_s", "operator_cpu_s", "etcd_peak_memory_bytes", "peak_busy_cores"):
        assert held.metrics[figure] is None
    (warning,) = summary.warnings
    skipped = by_name(summary.skipped.items())
    assert why in warning
    assert why in skipped["reads_cgroups"]
    assert "acts on a node" in skipped["unmarked_node_fault"]
