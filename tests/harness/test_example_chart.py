"""The chart in examples/, and its hook against a model of etcd and Kubernetes."""

import random
from pathlib import Path

import pytest

from stress.cluster import helm, per_cluster, programs, tools
from stress.targets import load_target

EXAMPLES = Path(__file__).parents[2] / "examples"
CHART = EXAMPLES / "chart"
SCRIPT = (CHART / "files/converge.py").read_text()


def test_the_chart_passes_lint():
    assert "0 chart(s) failed" in programs.run(tools.tool_path("helm"), "lint", "--strict", CHART)


def test_the_hooks_image_is_among_those_to_load():
    samples = per_cluster.samples(load_target(EXAMPLES / "chart-target.yaml"), "v3.6.1", "py:3")
    assert set(per_cluster.images_to_load(samples)) == {
        "gcr.io/etcd-development/etcd:v3.6.1",
        "py:3",
    }


class World:
    """Pods start and go a few looks late, and every change is checked as it is made."""

    def __init__(self, size, leader):
        self.members = dict.fromkeys(range(size), "voter")
        self.pods = dict.fromkeys(range(size), "old")
        self.claims = set(range(size))
        self.replicas, self.leader, self.revision = size, leader, "old"
        self.down, self.written, self.restarted = set(), {}, []
        self.chance = random.Random(size)

    def converge(self, size, looks=300):
        hook = {"__name__": "hook"}
        exec(SCRIPT, hook)
        hook.update(kube=self.kube, etcd=self.etcd)
        for _ in range(looks):
            # A new process each time, since the Job may be killed at any point.
            if hook["Cluster"]("e", "e.ns.svc.cluster.local", size).step() is None:
                return True
            if self.chance.random() < 0.3:
                self.catch_up()
        return False

    def catch_up(self):
        for n in set(range(self.replicas)) - set(self.pods):
            assert f"e-{n}=" in self.written["configmaps"]["data"]["ETCD_INITIAL_CLUSTER"]
            self.pods[n] = self.revision
            self.claims.add(n)
        self.pods = {n: revision for n, revision in self.pods.items() if n < self.replicas}

    def voters(self):
        return {n for n, role in self.members.items() if role == "voter"}

    def up(self):
        return set(self.members) & set(self.pods) - self.down

    def kube(self, method, plural, rest, body=None):
        if method == "PATCH":
            self.written[plural] = body
            if plural == "statefulsets":
                self.replicas = body["spec"]["replicas"]
                assert self.replicas >= len(self.members)
            if plural == "poddisruptionbudgets":
                (chosen,) = body["spec"]["selector"]["matchExpressions"]
                assert set(chosen["values"]) <= {f"e-{n}" for n in self.voters()}
                assert len(self.voters()) in (1, *range(2 * body["spec"]["minAvailable"]))
        elif method == "DELETE" and plural == "pods":
            assert self.up() == set(self.members)
            self.restarted.append(int(rest[3:]))
            assert self.restarted[-1] != self.leader
            del self.pods[self.restarted[-1]]
        elif method == "DELETE":
            n = int(rest.rpartition("-")[2])
            assert n not in self.members
            self.claims -= {n} - set(self.pods)
        elif plural == "statefulsets":
            status = {"observedGeneration": 1, "updateRevision": self.revision}
            return {"metadata": {"generation": 1}, "status": status}
        elif plural == "pods":
            return {"items": [self.pod(n) for n in self.pods]}
        return {"items": [{"metadata": {"name": f"data-e-{n}"}} for n in self.claims]}

    def pod(self, n):
        labels = {"controller-revision-hash": self.pods[n]}
        status = {"podIP": f"pod {n}", "conditions": [{"type": "Ready", "status": "True"}]}
        return {"n": n, "metadata": {"name": f"e-{n}", "labels": labels}, "status": status}

    def etcd(self, pod, path, timeout=5, **body):
        if pod["n"] not in self.up():
            raise TimeoutError
        verb = path.rpartition("/")[2]
        if verb == "status":
            return {"header": {"member_id": str(pod["n"])}, "leader": str(self.leader)}
        if verb == "transfer-leadership":
            self.leader = int(body["targetID"])
        elif verb == "add":
            assert body["isLearner"]
            assert self.claims == self.voters() == set(self.members)
            self.members[len(self.members)] = "learner"
        elif verb == "promote":
            self.members[int(body["ID"])] = "voter"
        elif verb == "remove":
            assert int(body["ID"]) != self.leader
            del self.members[int(body["ID"])]
        assert 2 * len(self.up() & self.voters()) > len(self.voters())
        return {"members": [self.member(n) for n in self.members]}

    def member(self, n):
        role = {"isLearner": True} if self.members[n] == "learner" else {"clientURLs": ["url"]}
        return {"ID": str(n), "peerURLs": [f"http://e-{n}.e.ns.svc.cluster.local:2380"], **role}


@pytest.mark.parametrize("size", [1, 2, 3, 4])
def test_the_hook_takes_over_what_helm_made_and_changes_only_the_state(size):
    made = {item["kind"]: item for item in helm.template(CHART, "e", "ns", {"size": size})}
    world = World(size, leader=0)
    assert world.converge(size)
    assert made["Job"]["spec"]["template"]["spec"]["containers"][0]["command"][-1] == SCRIPT
    assert world.written["poddisruptionbudgets"]["spec"] == made["PodDisruptionBudget"]["spec"]
    joining = made["ConfigMap"]["data"] | {"ETCD_INITIAL_CLUSTER_STATE": "existing"}
    assert world.written["configmaps"]["data"] == joining


def test_it_grows_and_shrinks_though_the_leaver_leads():
    world = World(1, leader=0)
    for size in (3, 7, 2, 3, 1):
        world.leader = max(world.members)
        assert world.converge(size)
        assert world.voters() == set(world.pods) == world.claims == set(range(size))


def test_it_waits_for_a_survivor_but_not_for_a_leaver():
    world = World(3, leader=1)
    world.down = {0}
    assert not world.converge(2, looks=20)
    assert len(world.members) == 3
    world.down = {2}
    assert world.converge(2)


def test_a_learner_that_is_no_longer_wanted_is_removed():
    world = World(3, leader=0)
    world.down = {3}
    assert not world.converge(4, looks=20)
    assert world.members[3] == "learner"
    assert world.converge(3)
    assert set(world.members) == world.claims == {0, 1, 2}


def test_a_rollout_waits_for_every_member_and_takes_the_leader_last():
    world = World(3, leader=2)
    world.revision, world.down = "new", {0}
    assert not world.converge(3, looks=20)
    world.down = set()
    assert world.converge(3)
    assert world.restarted == [1, 0, 2]
    assert world.pods == dict.fromkeys(range(3), "new")
