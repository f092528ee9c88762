"""A scenario on an API server that is a dictionary."""

import copy
from contextlib import nullcontext
from types import SimpleNamespace

from stress.clients.kube import KubeError
from stress.scenario import Scenario
from stress.scenario.context import ScenarioContext
from stress.targets.editing import patched

_KINDS = ("Secret", "ConfigMap", "Service", "StatefulSet", "PodDisruptionBudget", "Node")


class FakeApi:
    def __init__(self):
        self.objects = {}
        self.before_patch = lambda: None

    def request(self, method, path):
        assert method == "GET"
        return {
            "resources": [
                {"kind": kind, "name": f"{kind.lower()}s", "namespaced": kind != "Node"}
                for kind in _KINDS
            ]
        }

    def get(self, kind, namespace, name):
        return copy.deepcopy(self.objects.get((kind.plural, name)))

    def list(self, kind, namespace, selector=""):
        return [self.get(kind, namespace, name) for of, name in self.objects if of == kind.plural]

    def create(self, kind, namespace, body):
        return self.store(kind.plural, body)

    def apply(self, kind, namespace, body, manager):
        return self.store(kind.plural, body)

    def delete(self, kind, namespace, name):
        return bool(self.objects.pop((kind.plural, name), None))

    def patch(self, kind, namespace, name, patch, subresource=""):
        self.before_patch()
        now = self.objects[kind.plural, name]
        asked = patch.get("metadata", {}).get("resourceVersion")
        if asked not in (None, now["metadata"]["resourceVersion"]):
            raise KubeError(409, "the object has been modified")
        return self.store(kind.plural, patched(now, patch))

    def store(self, plural, body):
        key = plural, body["metadata"]["name"]
        old = self.objects.get(key, {"metadata": {"resourceVersion": "0"}})
        version = str(int(old["metadata"]["resourceVersion"]) + 1)
        self.objects[key] = patched(body, {"metadata": {"resourceVersion": version}})
        return self.objects[key]


def scenario_on(target, folder):
    steps, marks = [], []
    testbed = SimpleNamespace(
        kube=FakeApi(),
        labels={},
        python_image="python:3",
        etcd_version="v3.5.16",
        custom_kinds=[],
        kubeconfig=folder / "kubeconfig",
    )
    journal = SimpleNamespace(
        steps=steps,
        marks=marks,
        step=lambda name, *_: nullcontext(steps.append(name)),
        link=SimpleNamespace(mark=marks.append, started=0),
    )
    context = ScenarioContext(testbed, target, "ns", folder, journal)
    return Scenario(context, SimpleNamespace(seed=1, profile=None), "test", alone=True)
