"""A testbed whose pods run as local programs, and whose observer only stamps what it is sent."""

import base64
import subprocess
import sys
from types import SimpleNamespace

from stress.clients.kube import SECRETS, KubeError
from tests.harness.fake_api import FakeApi

OBSERVER = """
import json, sys, time
def say(data):
    print(json.dumps(data, separators=(",", ":")), flush=True)
for number, line in enumerate(sys.stdin):
    request, t = json.loads(line), number / 100
    if request["call"] == "mark":
        say(json.loads(request["args"]["line"]) | {"t": t})
    say({"reply": request["id"], "result": time.time() if request["call"] == "open" else t})
"""


class TalkingApi(FakeApi):
    def __init__(self, may_read_secrets=True):
        super().__init__()
        self.may_read_secrets = may_read_secrets
        self.followers = []
        self.logs = {}
        self.store("serviceaccounts", {"metadata": {"name": "default"}})

    def follow(self, kind, namespace, on_item):
        self.followers.append((kind, on_item))
        return lambda: self.followers.remove((kind, on_item))

    def list(self, kind, namespace, selector=""):
        if kind == SECRETS and not self.may_read_secrets:
            raise KubeError(403, "secrets is forbidden")
        return [] if selector else super().list(kind, namespace)

    def create(self, kind, namespace, body):
        body["metadata"] |= {"namespace": namespace, "uid": "5f0e7a1c"}
        for followed, on_item in self.followers:
            if followed == kind and (kind != SECRETS or self.may_read_secrets):
                on_item(body)
        if kind.plural == "pods":
            self._start(body)
        return super().create(kind, namespace, body)

    def request(self, method, path, body=None):
        return {} if method == "DELETE" else super().request(method, path)

    def request_text(self, method, path, params):
        return self.logs[path.split("/")[-2]]

    def _start(self, pod):
        (container,), name = pod["spec"]["containers"], pod["metadata"]["name"]
        env = {each["name"]: self._value_of(each) for each in container["env"]}
        command = [sys.executable, *container["command"][1:], *container["args"]]
        self.logs[name] = subprocess.check_output(command, env=env | {"STAY_S": "0"}, text=True)
        pod["status"] = {"containerStatuses": [{"name": container["name"]}]}
        event = {"involvedObject": {"kind": "Pod", "name": name}, "message": self.logs[name]}
        self.store("events", {"metadata": {"name": name}, **event})

    def _value_of(self, variable):
        if "value" in variable:
            return variable["value"]
        source = variable["valueFrom"]["secretKeyRef"]
        data = self.objects["secrets", source["name"]]["data"]
        return base64.b64decode(data[source["key"]]).decode()


def talking_testbed(folder, **options):
    return SimpleNamespace(
        kube=TalkingApi(**options),
        kubeconfig=folder / "kubeconfig",
        engine=SimpleNamespace(shares_our_kernel=False),
        python_image="python:3",
        node_count=1,
        custom_kinds=[],
        warnings=[],
        **{name: {} for name in ("deployment", "environment", "labels", "lacks")},
        bridge_to=lambda namespace: [sys.executable, "-I", "-S", "-c", OBSERVER],
        breakdown=lambda: None,
        close=lambda: None,
    )
