"""Brings etcd to the size and the pod template of the release, one safe step at a time.

Each step starts from what etcd and Kubernetes say now, so the Job may be killed at any point.
Members are numbered like their pods, from 0, and the highest leaves first.
"""

import contextlib
import http.client
import json
import os
import random
import ssl
import sys
import time
from pathlib import Path

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
GROUPS = {"statefulsets": "apis/apps/v1", "poddisruptionbudgets": "apis/policy/v1"}
CLAIMS = "persistentvolumeclaims"
TROUBLE = (OSError, http.client.HTTPException)


def call(connection, method, path, body, headers):
    with contextlib.closing(connection):
        connection.request(method, path, None if body is None else json.dumps(body), headers)
        response = connection.getresponse()
        text = response.read().decode()
    if response.status >= 300:
        raise OSError(f"{method} {path}: {text.strip()}")
    return json.loads(text)


def kube(method, plural, rest, body=None):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.load_verify_locations(ACCOUNT / "ca.crt")
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], int(os.environ["KUBERNETES_SERVICE_PORT"])
    namespace, token = ((ACCOUNT / name).read_text() for name in ("namespace", "token"))
    path = f"/{GROUPS.get(plural, 'api/v1')}/namespaces/{namespace}/{plural}{rest}"
    headers = {"Authorization": f"Bearer {token}"}
    if body is not None:
        headers["Content-Type"] = "application/merge-patch+json"
    connection = http.client.HTTPSConnection(host, port, timeout=10, context=tls)
    return call(connection, method, path, body, headers)


def etcd(pod, path, timeout=5, **body):
    connection = http.client.HTTPConnection(pod["status"]["podIP"], 2379, timeout=timeout)
    return call(connection, "POST", f"/v3/{path}", body, {})


def quorum(voters):
    return voters // 2 + 1


def number_in(name):
    return int(name.rpartition("-")[2])


def is_ready(pod):
    conditions = pod["status"].get("conditions", [])
    return any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)


class Cluster:
    def __init__(self, name, domain, size):
        self.name, self.domain, self.size = name, domain, size
        self.written = {}

    def step(self):
        """Return what it did or waits for, or None when nothing is left to do."""
        if problem := self.look():
            return problem
        count = len(self.members)
        learning = self.members[count - 1].get("isLearner")
        # From here on, a member with an empty volume joins this cluster and never founds another.
        peers = ",".join(f"{self.name}-{n}={self.peer_url(n)}" for n in range(count))
        joining = {"ETCD_INITIAL_CLUSTER": peers, "ETCD_INITIAL_CLUSTER_STATE": "existing"}
        self.write("configmaps", data=joining)
        self.write("statefulsets", spec={"replicas": count})
        if learning:
            return self.remove(count - 1) if count > self.size else self.promote(count - 1)
        # A leaver must not count towards the budget, unless it is one of two.
        self.protect(count - 1 if count > max(self.size, 2) else count, of=count)
        # A new member must never start on the data of one that has left.
        if left := [claim for n, claim in self.listed(CLAIMS).items() if n >= count]:
            for claim in left:
                self.delete(CLAIMS, claim)
            return "waiting for a removed member's volume to go"
        if count > self.size:
            return self.shrink(count - 1)
        return self.grow(count) if count < self.size else self.roll()

    def look(self):
        self.pods, statuses = self.listed("pods"), {}
        for n, pod in self.pods.items():
            if pod["status"].get("podIP") and not pod["metadata"].get("deletionTimestamp"):
                with contextlib.suppress(*TROUBLE):
                    statuses[n] = etcd(pod, "maintenance/status", timeout=1)
        leaders = [n for n, s in statuses.items() if s.get("leader") == s["header"]["member_id"]]
        if len(leaders) != 1:
            return "waiting for a leader"
        self.leader = leaders[0]
        # Volumes are deleted by this list, so it must not be an old one.
        listed = etcd(self.pods[self.leader], "cluster/member/list", linearizable=True)["members"]
        self.members = {number_in(each["peerURLs"][0].split(".")[0]): each for each in listed}
        if sorted(self.members) != list(range(len(listed))):
            sys.exit(f"the members are {sorted(self.members)}: one was changed by hand")
        if not all(each.get("clientURLs") or each.get("isLearner") for each in listed):
            return "waiting for the first members to start"
        self.answering = {n for n in self.members if statuses.get(n, {}).get("leader")}
        self.healthy = {n for n in self.answering if is_ready(self.pods[n])}
        return None

    def grow(self, new):
        if len(self.healthy) < new:
            return "waiting for every member before one is added"
        self.change("add", self.healthy, peerURLs=[self.peer_url(new)], isLearner=True)
        return f"added {new} as a learner"

    def promote(self, learner):
        if learner not in self.answering or len(self.healthy - {learner}) < learner:
            self.protect(learner, of=learner)
            return f"waiting for the learner {learner}, and every voter"
        self.protect(learner, of=learner + 1)
        self.change("promote", {self.leader}, ID=self.members[learner]["ID"])
        self.protect(learner + 1, of=learner + 1)
        return f"promoted {learner}"

    def shrink(self, leaver):
        staying = self.healthy - {leaver}
        if len(staying) < quorum(leaver):
            return f"waiting, since there would be no quorum without {leaver}"
        return self.hand_over(min(staying)) if leaver == self.leader else self.remove(leaver)

    def remove(self, leaver):
        self.change("remove", self.healthy - {leaver}, ID=self.members[leaver]["ID"])
        self.write("statefulsets", spec={"replicas": leaver})  # before the kubelet restarts it
        return f"removed {leaver}"

    def roll(self):
        stateful_set = kube("GET", "statefulsets", f"/{self.name}")
        status = stateful_set["status"]
        if status.get("observedGeneration") != stateful_set["metadata"]["generation"]:
            return "waiting for Kubernetes to see the new template"
        outdated = {
            n
            for n, pod in self.pods.items()
            if pod["metadata"]["labels"]["controller-revision-hash"] != status["updateRevision"]
        }
        if not outdated and self.pods.keys() == self.members.keys():
            return None
        if len(self.healthy) < len(self.members):
            return "waiting for every member before one restarts"
        if outdated == {self.leader} and len(self.members) > 1:
            return self.hand_over(min(self.healthy - outdated))
        chosen = max(outdated - {self.leader} or outdated)
        self.delete("pods", self.pods[chosen])
        return f"restarted {chosen}"

    def hand_over(self, heir):
        heir_id = self.members[heir]["ID"]
        etcd(self.pods[self.leader], "maintenance/transfer-leadership", targetID=heir_id)
        return f"moved leadership to {heir}"

    def change(self, verb, through, **body):
        """A member refuses while it takes a peer for inactive, which another may not."""
        if not through:
            raise OSError("no member is ready")
        etcd(self.pods[random.choice(sorted(through))], f"cluster/member/{verb}", **body)

    def protect(self, count, of):
        """Keep a quorum of `of` voters among the first `count` pods. One alone may be evicted."""
        pods = [f"{self.name}-{n}" for n in range(count)]
        chosen = {"key": "statefulset.kubernetes.io/pod-name", "operator": "In", "values": pods}
        keep = quorum(of) if of > 1 else 0
        spec = {"minAvailable": keep, "selector": {"matchExpressions": [chosen]}}
        self.write("poddisruptionbudgets", spec=spec)

    def peer_url(self, n):
        return f"http://{self.name}-{n}.{self.domain}:2380"

    def listed(self, plural):
        labels = f"app.kubernetes.io/name=etcd,app.kubernetes.io/instance={self.name}"
        items = kube("GET", plural, f"?labelSelector={labels}")["items"]
        return {number_in(item["metadata"]["name"]): item for item in items}

    def write(self, plural, **patch):
        if self.written.get(plural) != patch:
            self.written.pop(plural, None)  # a write that times out may still take effect
            kube("PATCH", plural, f"/{self.name}", patch)
            self.written[plural] = patch

    def delete(self, plural, item):
        if not item["metadata"].get("deletionTimestamp"):
            kube("DELETE", plural, f"/{item['metadata']['name']}")


def main(name, domain, size):
    cluster, last = Cluster(name, domain, int(size)), None
    while True:
        try:
            said = cluster.step()
        except TROUBLE as error:
            said = f"will try again: {error}"
        if said is None:
            return
        if said != last:
            print(said)
        last = said
        time.sleep(0.25)


if __name__ == "__main__":
    main(*sys.argv[1:])
