"""Grows an etcd cluster with no operator, as fast as polling every 50 ms allows."""

import copy
import json
from dataclasses import replace
from functools import partial

from stress.clients.kube import CLAIMS, PODS, SERVICES
from stress.waiting import poll


class BareCluster:
    def __init__(self, etcd, name, model_pod):
        """Its pods have the image, request and probes of `model_pod`, and volumes like its."""
        self._context, self._model = etcd.context, model_pod["spec"]["containers"][0]
        self._name, self._labels = name, {"bench": name}
        context = self._context
        context.link.watch(
            replace(context.target.watch(self._name, context.namespace), labels=self._labels)
        )
        spec = {"clusterIP": "None", "publishNotReadyAddresses": True, "selector": self._labels}
        context.kube.create(
            SERVICES, context.namespace, {"metadata": {"name": self._name}, "spec": spec}
        )
        self._start(0)
        self._until(lambda: self._context.link.probe(self._name) == {f"{self._name}-0": ""})

    def grow_to(self, size):
        for ordinal in range(1, size):
            added = self._post("add", {"peerURLs": [self._url(ordinal, 2380)], "isLearner": True})
            self._start(ordinal)
            self._post("promote", {"ID": added["member"]["ID"]})

    def remove(self):
        context = self._context
        context.link.unwatch(self._name)
        pods = partial(context.kube.list, PODS, context.namespace, f"bench={self._name}")
        for pod in pods():
            context.kube.delete(PODS, context.namespace, pod["metadata"]["name"], grace_s=1)
        self._until(lambda: not pods())

    def _post(self, verb, body):
        link = self._context.link
        url = f"http://{link.view(self._name).pods[f'{self._name}-0'].ip}:2379/v3/cluster/member/{verb}"

        def accepted():
            status, text = link.http("POST", url, json.dumps(body))
            return json.loads(text) if status == 200 else None

        return self._until(accepted)

    def _start(self, ordinal):
        kube, namespace, name = (
            self._context.kube,
            self._context.namespace,
            f"{self._name}-{ordinal}",
        )
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        kube.create(CLAIMS, namespace, {"metadata": {"name": name}, "spec": claim})
        peers = ",".join(f"{self._name}-{n}={self._url(n, 2380)}" for n in range(ordinal + 1))
        kept = ("name", "image", "imagePullPolicy", "resources", "readinessProbe", "ports")
        container = {key: copy.deepcopy(self._model[key]) for key in kept}
        container["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
        container["command"] = [
            *("/usr/local/bin/etcd", f"--name={name}", "--data-dir=/data/etcd"),
            *("--listen-peer-urls=http://0.0.0.0:2380", "--listen-client-urls=http://0.0.0.0:2379"),
            "--listen-metrics-urls=http://0.0.0.0:2381",
            f"--initial-advertise-peer-urls={self._url(ordinal, 2380)}",
            f"--advertise-client-urls={self._url(ordinal, 2379)}",
            f"--initial-cluster={peers}",
            f"--initial-cluster-state={'existing' if ordinal else 'new'}",
        ]
        spec = {
            "hostname": name,
            "subdomain": self._name,
            "enableServiceLinks": False,
            "automountServiceAccountToken": False,
            "containers": [container],
            "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}],
        }
        kube.create(
            PODS, namespace, {"metadata": {"name": name, "labels": self._labels}, "spec": spec}
        )

    def _url(self, ordinal, port):
        return f"http://{self._name}-{ordinal}.{self._name}.{self._context.namespace}.svc:{port}"

    def _until(self, probe):
        found = poll(probe, 90, 0.05)
        assert found, "the bare cluster is stuck"
        return found
