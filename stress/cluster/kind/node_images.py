"""Loads images from the host into the nodes, which can pull nothing."""

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from stress.cluster import cleanup, programs
from stress.cluster.engine import Engine
from stress.cluster.images.flattening import flattened
from stress.cluster.images.source import Images
from stress.cluster.node import Node
from stress.errors import StressError

_CTR = ("ctr", "--namespace=k8s.io", "images")
# One line for each load: the name in the node, and the image's id on the host.
_LOADED = "/kind/loaded-images"
# What Docker or containerd says of an image that lacks a layer, or the node's platform.
_INCOMPLETE = re.compile(r"content digest \S+ not found|no match for platform")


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
        _transfer(engine, node, [images[name] for name in changed])
        for name in changed:
            node.shell(
                f'[[ $1 == "$2" ]] || {shlex.join(_CTR)} tag --force "$1" "$2"; echo "$3" >> "$4"',
                *(qualified(images[name]), qualified(name), f"{name} {ids[name]}", _LOADED),
            )


def _transfer(engine: Engine, node: Node, sources: Sequence[str]) -> None:
    try:
        _import(engine, node, [*engine.command, "save", *sources])
    except StressError as error:
        if not _INCOMPLETE.search(str(error)):
            raise
        if len(sources) == 1:
            _transfer_flattened(engine, node, sources[0])
        else:  # the message names a layer, not its image
            for source in sources:
                _transfer(engine, node, [source])


def _transfer_flattened(engine: Engine, node: Node, source: str) -> None:
    images = Images(engine.client, node.container.labels[cleanup.KIND_LABEL])
    with images.scratch_folder() as work:
        tag, labels = qualified(source), images.scratch_labels
        _import(
            engine, node, ["cat", str(flattened(engine.client, source, tag, Path(work), labels))]
        )


def _import(engine: Engine, node: Node, send: Sequence[str]) -> None:
    receive = [*engine.command, "exec", "-i", node.name, *_CTR, "import", "-"]
    pipeline = f"{shlex.join(send)} | {shlex.join(receive)}"
    programs.run("bash", "-o", "pipefail", "-c", pipeline, env=engine.env)
