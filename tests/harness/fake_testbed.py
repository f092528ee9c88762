"""A pytest plugin that stands in for the cluster and the observer. All above them is real.

The operator is a file in the current folder, so that it outlives a worker.
"""

import json
import secrets
import time
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

from stress.clients.kube import PODS
from stress.cluster import deploy
from stress.cluster.kind import lifecycle
from stress.config import settings
from stress.errors import StressError
from stress.pytest_run.handoff import WorkerConfig
from stress.record.codec import encode
from stress.record.run_folder import RunFolder
from stress.scenario import evidence, run

OPERATOR = Path("operator.json")
NAMESPACES = Path("namespaces")
STARTS = Path("starts")  # a line for each start of the operator: its flags
STUCK = Path("stuck")  # while this exists, no operator becomes ready


settings.available_cores = lambda: 4


def operator():
    return json.loads(OPERATOR.read_text())


def start_operator(args):
    with STARTS.open("a") as file:
        print(*args, file=file)
    OPERATOR.write_text(json.dumps({"uid": secrets.token_hex(4), "args": args, "armed": []}))


class Kube:
    def create(self, kind, namespace, body):
        (NAMESPACES / body["metadata"]["name"]).touch()

    def get(self, kind, namespace, name):
        return name == "default" or (NAMESPACES / name).exists()

    def list(self, kind, namespace, selector=""):
        meta = {"name": "operator", "namespace": namespace}
        return [{"metadata": meta | {"uid": operator()["uid"]}}] if selector else []

    def delete(self, kind, namespace, name):
        if kind == PODS:
            start_operator(operator()["args"])
        else:
            (NAMESPACES / name).unlink()

    def request(self, *_):
        return {}

    def follow(self, *_):
        return lambda: None


class Link:
    def __init__(self, bridge, session, path):
        self.started, self.is_open, self._path = time.time(), True, path

    def now(self):
        return time.time() - self.started

    def mark(self, event):
        with self._path.open("a") as file:
            print(encode(replace(event, t=self.now())), file=file)

    def unmasked(self, events):
        return events

    def operator_pods(self):
        return [SimpleNamespace(ip="operator", running=True, terminating=False)]

    def http(self, method, url, body):
        OPERATOR.write_text(json.dumps(operator() | {"armed": [url]}))
        return 204, ""

    def close(self):
        self.is_open = False


def reconfigure(kube, target, installed, args, env):
    if list(args) != operator()["args"]:
        start_operator(list(args))
    wait_until_working(kube, target)


def wait_until_working(kube, target):
    if STUCK.exists():
        raise StressError("the operator was not ready")


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        NAMESPACES.mkdir(exist_ok=True)
        start_operator([])
    testbed = SimpleNamespace(
        kube=Kube(),
        kubeconfig=Path("kubeconfig").absolute(),
        engine=None,
        environment={},
        deployment={},
        earlier_objects=[],
        labels={},
        lacks={"node_access": "there are no nodes", "proxy": "there is no observer"},
        custom_kinds=[],
        warnings=[],
        node_count=1,
        bridge_to=lambda namespace: [],
        breakdown=lambda: None,
        close=lambda: None,
    )

    def numbered(number):
        return SimpleNamespace(**vars(testbed), number=number)

    def read(place):
        number = int((place / "number").read_text())
        return WorkerConfig(numbered(number), RunFolder.open(Path("reports/latest")), 1)

    lifecycle.running = lambda settings: nullcontext(numbered(settings.cluster_number))
    WorkerConfig.post = lambda self, place: (place / "number").write_text(str(self.testbed.number))
    WorkerConfig.read = read
    run.Link, run.record_host = Link, lambda *_: None
    evidence.save_member_logs = evidence.save_operator_logs = lambda context: None
    deploy.reconfigure, deploy.wait_until_working = reconfigure, wait_until_working
