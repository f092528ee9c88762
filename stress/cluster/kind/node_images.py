"""Loads images from the host into the nodes, which can pull nothing."""

import shlex
from collections.abc import Mapping, Sequence

from stress.cluster import programs
from stress.cluster.engine import Engine
from stress.cluster.node import Node

_CTR = ("ctr", "--namespace=k8s.io", "images")
# One line for each load: the name in the node, and the image's id on the host.
_LOADED = "/kind/loaded-images"


def qualified(name: str) -> str:
    """The name that containerd stores an image under."""
    first, slash, _ = name.partition("/")
    if not slash:
        name = f"docker.io/library/{name}"
    elif "." not in first and ":" not in first and first != "localhost":
        name = f"docker.io/{name}"
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"


def loaded(node: Node) -> dict[str, str]:
    lines = node.shell('touch "$1"; cat "$1"', _LOADED).splitlines()
    return dict(line.split(maxsplit=1) for line in lines)


def load(engine: Engine, nodes: Sequence[Node], images: Mapping[str, str]) -> None:
    """`images` maps the name that pods use to the name on the host. Unchanged ones are skipped."""
    ids = {name: str(engine.client.images.get(source).id) for name, source in images.items()}
    for node in nodes:
        present = loaded(node)
        changed = [name for name in images if present.get(name) != ids[name]]
        if not changed:
            continue
        save = [*engine.command, "save", *(images[name] for name in changed)]
        receive = [*engine.command, "exec", "-i", node.name, *_CTR, "import", "-"]
        pipeline = f"{shlex.join(save)} | {shlex.join(receive)}"
        programs.run("bash", "-o", "pipefail", "-c", pipeline, env=engine.env)
        for name in changed:
            node.shell(
                f'[[ $1 == "$2" ]] || {shlex.join(_CTR)} tag --force "$1" "$2"; echo "$3" >> "$4"',
                *(qualified(images[name]), qualified(name), f"{name} {ids[name]}", _LOADED),
            )
