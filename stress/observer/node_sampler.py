"""`python -m stress.observer.node_sampler`: tell the observer what this node's cgroups count.

It keeps no time and changes nothing. Each line `{"token", "pods"}` gets a line
`{"readings", "settings"}`, or without the run's token, no answer.
"""

import asyncio
import contextlib
import hmac
import json
import os
import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path

from stress.observer.cgroups import CgroupError, NodeTree
from stress.observer.reader import CgroupReader

PORT = 9479
LABEL = ("etcd-stress/role", "sampler")
TOKEN_VARIABLE = "ETCD_STRESS_SAMPLER_TOKEN"
LONGEST_IDLE_S = 60.0


async def answer(
    cgroups: CgroupReader, token: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        while line := await asyncio.wait_for(reader.readline(), LONGEST_IDLE_S):
            request = json.loads(line)
            if not hmac.compare_digest(request["token"], token):
                return
            snapshot = asdict(await cgroups.read(request["pods"]))
            reply = {part: snapshot[part] for part in ("readings", "settings")}
            writer.write(json.dumps(reply).encode() + b"\n")
            await writer.drain()


async def serve(root: Path, address: str, token: str) -> None:
    cgroups = CgroupReader({"": NodeTree(root)})
    server = await asyncio.start_server(partial(answer, cgroups, token), address, PORT)
    await server.serve_forever()


if __name__ == "__main__":
    if len(sys.argv) != 3 or not os.environ.get(TOKEN_VARIABLE):
        sys.exit(f"usage: {TOKEN_VARIABLE}=... node_sampler CGROUP_ROOT ADDRESS")
    try:
        asyncio.run(serve(Path(sys.argv[1]), sys.argv[2], os.environ[TOKEN_VARIABLE]))
    except CgroupError as error:
        sys.exit(str(error))
