"""A kind cluster of three nodes that no run made, and a registry that its nodes can pull from.

With ETCD_STRESS_TEST_CLUSTER=NAME it is made once, and kept until `etcd-stress down`.
"""

import os
import socket
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from docker.types import Mount

from stress.clients.kube import NODES
from stress.cluster import cleanup, engine
from stress.cluster.images.archive import write_layer
from stress.cluster.images.python_apps import PythonApps
from stress.cluster.images.source import Images
from stress.cluster.kind import creation, lifecycle, network, storage
from stress.cluster.kind.testbed import KindTestbed
from stress.cluster.offline import debian
from stress.waiting import poll

CONFIG = {
    "kind": "Cluster",
    "apiVersion": "kind.x-k8s.io/v1alpha4",
    "nodes": [{"role": "control-plane"}, {"role": "worker"}, {"role": "worker"}],
}
STOCK_REGISTRY = "registry:2.8.3"
REGISTRY_CONFIG = """version: 0.1
log: {{accesslog: {{disabled: true}}}}
storage: {{filesystem: {{rootdirectory: "{storage}/registry"}}}}
http: {{addr: "{address}"}}
"""


@contextmanager
def separate_cluster():
    """Yield the cluster and the registry's address."""
    kept = os.environ.get("ETCD_STRESS_TEST_CLUSTER")
    name = kept or lifecycle.new_name()
    with lifecycle.reaped(name), closing(KindTestbed(name, engine.connect())) as cluster:
        image = Images(cluster.engine.client, name).node()
        if name not in cleanup.kept_clusters():
            _create(cluster, image)
        if kept:
            (cleanup.state_folder(name) / cleanup.KEPT).touch()
        yield cluster, _serve_registry(cluster, image)


def _create(cluster, image):
    cleanup.state_folder(cluster.name).mkdir(mode=0o700, parents=True)
    engine.note_in(cleanup.state_folder(cluster.name), cluster.engine)
    built = Images(cluster.engine.client, cluster.name).is_built_node(image)
    creation.create(cluster.engine, cluster.name, CONFIG, image, built, cluster.kubeconfig)
    for node in cluster.nodes:
        network.seal(node, creation.service_subnet(CONFIG))
    network.replace_dns(cluster.kube)
    storage.replace_storage_class(cluster.kube)
    apps = PythonApps(cluster.engine.client, Images(cluster.engine.client, cluster.name))
    storage.start_provisioner(cluster.engine, cluster.name, cluster.nodes[0], apps.observer())
    network.connect_pods(cluster.kube, cluster.nodes)
    network.wait_for_dns(cluster.kube)

    def taints():
        specs = (node["spec"] for node in cluster.kube.list(NODES, None))
        return [taint["key"] for spec in specs for taint in spec.get("taints", [])]

    # The control plane too: a taint that went later would look like the run's doing.
    assert poll(lambda: taints() == ["node-role.kubernetes.io/control-plane"], 60, 0.5), taints()


def registry_program(images, node_image):
    """An image, the registry's path in it, and the files to add. Debian's needs nothing pulled."""
    if debian.host_suite():
        program = debian.unpack("docker-registry") / "usr/bin/docker-registry"
        return node_image, "/registry", {"registry": program}
    return images.named(STOCK_REGISTRY), "/bin/registry", {}


def _serve_registry(cluster, image):
    """One server on the host's loopback and one on each worker's, all on the same files.

    Docker and containerd both speak plain HTTP to a loopback address, with no setting or route.
    """
    with socket.create_server(("127.0.0.1", 0)) as free:
        host, port = free.getsockname()
    image, program, files = registry_program(Images(cluster.engine.client, cluster.name), image)
    config = REGISTRY_CONFIG.format(address=f"{host}:{port}", storage="/storage")
    files["registry.yaml"] = config.encode()
    with tempfile.TemporaryDirectory() as work:
        layer = write_layer(Path(work, "layer.tar"), files).read_bytes()
    for mode in ("host", *(f"container:{node.container.id}" for node in cluster.nodes[1:])):
        server = cluster.engine.client.containers.create(
            image,
            entrypoint=[program, "serve", "/registry.yaml"],
            network_mode=mode,
            labels={cleanup.LABEL: cluster.name},
            mounts=[Mount("/storage", cluster.name)],
        )
        server.put_archive("/", layer)
        server.start()
        listening = poll(lambda: b"listening on" in server.logs(), 20)  # noqa: B023
        assert listening, f"no registry in the network {mode}: {server.logs()}"
    return f"{host}:{port}"
