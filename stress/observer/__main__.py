"""`python -m stress.observer`: serve sessions on a unix socket until told to stop."""

import argparse
import asyncio
import gc
import logging
import os
import signal
import sys
from pathlib import Path

from stress.clients.kube import Kube
from stress.observer.cgroups import CgroupError
from stress.observer.connection import Connection
from stress.observer.shared import Shared

LONGEST_REQUEST_BYTES = 16 << 20


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m stress.observer", description=__doc__)
    add = parser.add_argument
    add("--socket", required=True, help="where to listen")
    add("--kubeconfig", required=True, type=Path)
    add("--cgroup-root", required=True, type=Path, help="the host's cgroup tree")
    add("--node-id", required=True, action="append", help="a node's full container id; repeatable")
    add("--probe-dir", required=True, type=Path, help="a writable folder on the volumes' disk")
    arguments = parser.parse_args()
    if not arguments.kubeconfig.is_file():
        parser.error(f"{arguments.kubeconfig} is not a file")
    if not arguments.probe_dir.is_dir() or not os.access(arguments.probe_dir, os.W_OK):
        parser.error(f"{arguments.probe_dir} is not a writable folder")
    return arguments


async def serve(arguments: argparse.Namespace) -> None:
    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    kube = await Kube.from_kubeconfig(str(arguments.kubeconfig))
    try:
        shared = Shared(kube, arguments.cgroup_root, arguments.node_id, arguments.probe_dir)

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
