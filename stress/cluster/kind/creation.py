"""Creates the kind cluster from the user's config and what the harness must add to it."""

import copy
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from stress import progress
from stress.cluster import cleanup, programs, tools
from stress.cluster.engine import Engine
from stress.cluster.node import Node
from stress.cluster.offline import node_image

VOLUME_FOLDER = "/var/volumes"
DEFAULT_SERVICE_SUBNET = "10.96.0.0/16"

# There is one of each, and losing its lease to a starved API server would only restart it.
_NO_ELECTION = {"leader-elect": "false"}
_KUBEADM_PATCH = {
    "kind": "ClusterConfiguration",
    # Kubernetes' own etcd need not outlast a power cut, and would share the members' disk queue.
    "etcd": {"local": {"extraArgs": {"unsafe-no-fsync": "true"}}},
    "scheduler": {"extraArgs": _NO_ELECTION},
    "controllerManager": {
        "extraArgs": {
            **_NO_ELECTION,
            # At its usual 20 requests a second it binds three claims a second, and a kubelet
            # that catches one half bound leaves the pod waiting for 10 s.
            "kube-api-qps": "500",
            "kube-api-burst": "500",
            # A claim whose binding met a conflict waits this long, which is usually 15 s.
            "pvclaimbinder-sync-period": "2s",
        },
    },
}


def service_subnet(config: dict[str, Any]) -> str:
    return str((config.get("networking") or {}).get("serviceSubnet") or DEFAULT_SERVICE_SUBNET)


def complete_config(config: dict[str, Any], volumes: str, built_node: bool) -> dict[str, Any]:
    config = copy.deepcopy(config)
    config.pop("name", None)
    networking = config["networking"] = config.get("networking") or {}
    networking["disableDefaultCNI"] = True
    networking["dnsSearch"] = []  # the host's domains would only add failing lookups
    if built_node:
        networking["kubeProxyMode"] = "nftables"
    config["nodes"] = config.get("nodes") or [{"role": "control-plane"}]
    for node in config["nodes"]:
        # One folder for all nodes lets a pod move.
        mount = {"hostPath": volumes, "containerPath": VOLUME_FOLDER}
        node["extraMounts"] = [*(node.get("extraMounts") or []), mount]
    patches = [_KUBEADM_PATCH, *(node_image.KUBEADM_PATCHES if built_node else [])]
    users_patches = config.get("kubeadmConfigPatches") or []
    config["kubeadmConfigPatches"] = [*map(yaml.safe_dump, patches), *users_patches]
    return config


def overruled(config: dict[str, Any], completed: dict[str, Any]) -> list[str]:
    """A sentence for each of the user's network settings that the cluster will not have."""
    used = completed["networking"]
    return [
        f"the kind config's networking.{key} is ignored: the harness needs {json.dumps(used[key])}"
        for key, value in (config.get("networking") or {}).items()
        if used[key] != value
    ]


def may_enter(engine: Engine, nodes: Sequence[Node]) -> bool:
    """On cgroup v2, a command in a booting node keeps it from handing its controllers down."""
    on_v1 = engine.client.info().get("CgroupVersion") == "1"
    return on_v1 or all(node.has_booted() for node in nodes)


def create(
    engine: Engine,
    name: str,
    config: dict[str, Any],
    image: str,
    built_node: bool,
    kubeconfig: Path,
) -> None:
    labels = {cleanup.LABEL: name}
    # kind's own network has IPv6, which would change the host's forwarding.
    engine.client.networks.create(name, labels=labels)
    volume = engine.client.volumes.create(name, labels=labels)
    config_file = kubeconfig.with_name("kind-config.yaml")
    completed = complete_config(config, volume.attrs["Mountpoint"], built_node)
    for sentence in overruled(config, completed):
        progress.say(sentence)
    for node in completed["nodes"]:
        node["image"] = image
    config_file.write_text(yaml.safe_dump(completed))
    programs.run(
        *(tools.tool_path("kind"), "create", "cluster", "--name", name),
        *("--config", config_file, "--kubeconfig", kubeconfig),
        env={**engine.env, "KIND_EXPERIMENTAL_DOCKER_NETWORK": name, "KUBECONFIG": os.devnull},
        timeout_s=400,
    )
