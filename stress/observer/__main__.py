"""`python -m stress.observer`: serve sessions on a unix socket until told to stop."""

import argparse
import asyncio
import gc
import logging
import os
import signal
import sys
from pathlib import Path

from yarl import URL

from stress.clients.kube import PODS, Kube
from stress.clients.listwatch import ListWatch
from stress.observer import node_sampler
from stress.observer.cgroups import CgroupError, NodeTree
from stress.observer.connection import Connection
from stress.observer.names import ClusterDns
from stress.observer.protocol import API_SERVER_CA, PROXY_CERTIFICATE, PROXY_FOLDER, PROXY_PORT
from stress.observer.proxy.server import Proxy
from stress.observer.reader import CgroupReader
from stress.observer.remote_reader import RemoteReader
from stress.observer.shared import Shared

LONGEST_REQUEST_BYTES = 16 << 20


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m stress.observer", description=__doc__)
    add = parser.add_argument
    add("--socket", required=True, help="where to listen")
    add("--proxy-for", metavar="ACCOUNT", help="run the API proxy, for this service account")
    add("--api-server", metavar="URL", help="where the proxy sends calls (default: as a pod would)")
    add = parser.add_argument_group("beside kind's nodes").add_argument
    add("--kubeconfig", type=Path)
    add("--cgroup-root", type=Path, help="the host's cgroup tree")
    add("--node-id", action="append", help="a node's full container id; repeatable")
    add("--probe-dir", type=Path, help="a writable folder on the volumes' disk")
    add = parser.add_argument_group("as a pod").add_argument
    add("--in-cluster", action="store_true", help="watch only the sessions' namespaces")
    add("--samplers", metavar="NAMESPACE", help="where the samplers' DaemonSet is, if there is one")
    arguments = parser.parse_args()
    if arguments.samplers and not os.environ.get(node_sampler.TOKEN_VARIABLE):
        parser.error(f"--samplers needs their token in {node_sampler.TOKEN_VARIABLE}")
    if arguments.in_cluster:
        return arguments
    for name in ("kubeconfig", "cgroup_root", "node_id", "probe_dir"):
        if not getattr(arguments, name):
            parser.error(f"give --{name.replace('_', '-')}, or --in-cluster")
    if not arguments.kubeconfig.is_file():
        parser.error(f"{arguments.kubeconfig} is not a file")
    if not arguments.probe_dir.is_dir() or not os.access(arguments.probe_dir, os.W_OK):
        parser.error(f"{arguments.probe_dir} is not a writable folder")
    return arguments


def beside_nodes(kube: Kube, arguments: argparse.Namespace) -> Shared:
    trees = {each: NodeTree(arguments.cgroup_root, each) for each in arguments.node_id}
    return Shared(kube, CgroupReader(trees).read, arguments.probe_dir, whole_cluster=True)


def as_pod(kube: Kube, samplers_namespace: str | None) -> Shared:
    if not samplers_namespace:
        return Shared(kube, CgroupReader({}).read, None, whole_cluster=False)
    selector = "=".join(node_sampler.LABEL)
    samplers = ListWatch(
        kube, PODS, lambda old, new: None, namespace=samplers_namespace, selector=selector
    )
    reader = RemoteReader(samplers.objects.values, os.environ[node_sampler.TOKEN_VARIABLE])
    shared = Shared(kube, reader.read, None, whole_cluster=False)
    shared.tasks.keep("the watch of the samplers", samplers.run)
    return shared


async def start_proxy(arguments: argparse.Namespace) -> Proxy:
    server = arguments.api_server or URL.build(
        scheme="https",
        host=os.environ["KUBERNETES_SERVICE_HOST"],
        port=int(os.environ["KUBERNETES_SERVICE_PORT"]),
    )
    proxy = Proxy(arguments.proxy_for, str(server), Path(PROXY_FOLDER, API_SERVER_CA))
    await proxy.listen("", PROXY_PORT, Path(PROXY_FOLDER, PROXY_CERTIFICATE))
    return proxy


async def serve(arguments: argparse.Namespace) -> None:
    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    path = arguments.kubeconfig
    kube = await Kube.from_kubeconfig(str(path)) if path else Kube.in_cluster()
    try:
        shared = (
            as_pod(kube, arguments.samplers)
            if arguments.in_cluster
            else beside_nodes(kube, arguments)
        )

        shared.dns = ClusterDns.of_this_pod() if arguments.in_cluster else await ClusterDns.of(kube)
        if arguments.proxy_for:
            shared.proxy = await start_proxy(arguments)

        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            shared.tasks.spawn("a session", Connection(shared, reader, writer).serve())

        gc.freeze()  # a full collection of the imports' objects would show as lag
        server = await asyncio.start_unix_server(
            accept, arguments.socket, limit=LONGEST_REQUEST_BYTES
        )
        await stopping.wait()
        server.close()
        await shared.close()
    finally:
        await kube.close()


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    try:
        asyncio.run(serve(parse_arguments()))
    except CgroupError as error:
        sys.exit(str(error))
