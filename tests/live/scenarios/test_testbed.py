"""What the harness promises about its cluster and its record, checked from outside."""

import json
import os
import re
import subprocess
import sys
import time

import pytest

from stress.clients.kube import CLAIMS, DEPLOYMENTS, PODS, SERVICES, VOLUMES
from stress.cluster import tools
from stress.cluster.deploy import is_ready
from stress.cluster.images.source import Images
from stress.cluster.kind.creation import VOLUME_FOLDER
from stress.observer.objects import has_finished
from stress.observer.workloads.values import digest
from stress.record.events import Op
from stress.scenario import canary

pytestmark = pytest.mark.tier1

READ_BACK = """
import json, sys, etcd3
entries = etcd3.client("127.0.0.1", int(sys.argv[1]), timeout=10).get_prefix("/etcd-stress/")
print(json.dumps({about.key.decode(): value.decode() for value, about in entries}))
"""


def test_independent_client_reads_every_acknowledged_write(etcd):
    cluster = etcd.create(1)
    cluster.write_keys(50)
    cluster.finish()
    kubectl = [tools.tool_path("kubectl"), f"--kubeconfig={etcd.context.testbed.kubeconfig}"]
    forward = [*kubectl, "-n", etcd.context.namespace, "port-forward", cluster.leader(), ":2379"]
    with subprocess.Popen(forward, stdout=subprocess.PIPE, text=True) as tunnel:
        try:
            port = re.search(r":(\d+) ->", tunnel.stdout.readline())[1]
            # etcd3's generated code loads only under protobuf's pure Python implementation.
            env = {**os.environ, "PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION": "python"}
            stored = json.loads(
                subprocess.check_output([sys.executable, "-c", READ_BACK, port], env=env)
            )
        finally:
            tunnel.kill()
    acknowledged = {
        f"/etcd-stress/{op.key}": op.value
        for op in etcd.record().of(Op)
        if op.key.startswith("once/") and op.outcome == "ok"
    }
    etcd.expect("read-back", len(acknowledged) > 50, f"{len(acknowledged)} acknowledged writes")
    found = {(key, digest(value)) for key, value in stored.items()}
    etcd.expect("read-back", acknowledged.items() <= found, f"{len(stored)} keys stored")


@pytest.mark.needs(node_access=True)
def test_nodes_have_no_route_out_and_volumes_on_a_disk(etcd):
    for node in etcd.context.testbed.nodes:
        # A lookup in the routing table, of an address reserved for documentation: it sends nothing.
        route = node.shell("ip route get 192.0.2.1 2>&1 || true")
        etcd.expect("sealed", "unreachable" in route, route.strip())
        system = node.shell('stat --file-system --format=%T "$1"', VOLUME_FOLDER).strip()
        etcd.expect("disk", system != "tmpfs", f"volumes are on {system}")


@pytest.mark.needs(node_access=True)
def test_systemd_cannot_remove_the_cgroups_that_pods_are_made_in(etcd):
    testbed = etcd.context.testbed
    images, environment = Images(testbed.engine.client, testbed.name), testbed.environment
    if environment["cgroup"] != 1 or not images.is_built_node(environment["node_image"]):
        pytest.skip("only a built node on cgroup v1 holds them in place")
    for node in testbed.nodes:
        # The kubelet names its own groups in every tree, so another tree says which to expect.
        held = node.shell(
            "cd /sys/fs/cgroup/cpu; for group in kubelet.slice/kubelet-kubepods.slice/*.slice; do"
            " [[ $group == *-pod* ]] || mountpoint ../devices/$group || true; done"
        )
        etcd.expect("held", held.count(" is a mountpoint") == 2, held.strip())
        log = node.shell("journalctl --unit=kubelet --quiet").splitlines()
        etcd.expect("logged", bool(log), f"the kubelet's journal has {len(log)} lines")
        failures = "\n".join(line for line in log if "mkdir /sys/fs/cgroup" in line)
        etcd.expect("made", not failures, failures or "no pod's cgroup failed to be made")


@pytest.mark.needs(node_access=True)
def test_volume_is_bound_with_no_pod_takes_any_user_and_goes_with_its_claim(etcd):
    kube, namespace, node = etcd.context.kube, etcd.context.namespace, etcd.context.testbed.nodes[0]
    asked = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "16Gi"}}}
    kube.create(CLAIMS, namespace, {"metadata": {"name": "data"}, "spec": asked})
    name = etcd.eventually(
        "bound", "it is", lambda: kube.get(CLAIMS, namespace, "data")["spec"].get("volumeName")
    )
    script = "import os; os.mkdir('/data/own', 0o700); open('/data/own/file', 'x')"
    container = {
        "name": "writer",
        "image": etcd.context.testbed.python_image,
        "command": ["python3", "-c", script],
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }
    spec = {
        "containers": [container],
        "restartPolicy": "Never",
        "securityContext": {"runAsUser": 4711, "runAsGroup": 4711, "fsGroup": 815},
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
    }
    kube.create(PODS, namespace, {"metadata": {"name": "writer"}, "spec": spec})
    etcd.eventually("ran", "it did", lambda: has_finished(kube.get(PODS, namespace, "writer")))
    owner = node.shell('stat --format=%u:%g "$1"', f"{VOLUME_FOLDER}/{name}/own/file").strip()
    etcd.expect("owner", owner == "4711:815", f"the file belongs to {owner}")
    kube.delete(PODS, namespace, "writer")
    kube.delete(CLAIMS, namespace, "data")
    etcd.eventually("deleted", "the volume goes", lambda: not kube.get(VOLUMES, None, name))
    etcd.expect("erased", name not in node.shell('ls "$1"', VOLUME_FOLDER), "its folder is gone")


@pytest.mark.alone
@pytest.mark.needs(node_access=True)
def test_services_outlive_a_full_sync_of_kube_proxy(etcd):
    """It makes one every hour, and one over its old rules when it starts."""
    kube, node = etcd.context.kube, etcd.context.testbed.nodes[0]

    def proxy():
        pods = kube.list(PODS, "kube-system", "k8s-app=kube-proxy")
        return next((pod for pod in pods if pod["spec"].get("nodeName") == node.name), None)

    def is_replaced():
        new = proxy()
        return new and new["metadata"]["uid"] != old["uid"] and new["status"]["phase"] == "Running"

    old = proxy()["metadata"]
    kube.delete(PODS, "kube-system", old["name"])
    etcd.eventually("restarted", "a new kube-proxy runs", is_replaced)
    time.sleep(3)  # its first sync takes about one
    address = kube.get(SERVICES, "kube-system", "kube-dns")["spec"]["clusterIP"]
    said = node.shell('timeout 3 bash -c "exec 3<>/dev/tcp/$1/53" 2>&1 && echo open; true', address)
    etcd.expect("services", said.strip() == "open", f"the DNS Service: {said.strip() or 'silent'}")


@pytest.mark.alone
@pytest.mark.needs(node_access=True)
def test_canary_tells_a_working_kubernetes_from_one_with_no_dns(etcd):
    context = etcd.context

    def run_dns(replicas):
        def done():
            pods = context.kube.list(PODS, "kube-system", "k8s-app=kube-dns")
            return sum(map(is_ready, pods)) == replicas

        context.kube.patch(DEPLOYMENTS, "kube-system", "coredns", {"spec": {"replicas": replicas}})
        etcd.eventually("dns", f"{replicas} pods of CoreDNS are ready", done)

    try:
        run_dns(0)
        trouble = canary.send(context, []).trouble
        etcd.expect("broken", "could not look up" in trouble, trouble)
    finally:
        run_dns(1)
    trouble = canary.send(context, [etcd.create(1).name]).trouble
    etcd.expect("working", not trouble, trouble or "it ran, with a volume like the member's")
