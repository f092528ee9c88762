"""Archives an image that Docker can run but cannot save.

The containerd image store does not download a layer that it has already unpacked from a file that
was compressed differently (moby/moby#49473). A container's files are whole all the same.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import cast

import docker

from stress.cluster import tools
from stress.cluster.images.archive import Image, write_archive
from stress.errors import StressError

_RUN_SETTINGS = ("Env", "Entrypoint", "Cmd", "User", "WorkingDir", "StopSignal")


def flattened(
    client: docker.DockerClient, name: str, tag: str, work: Path, labels: dict[str, str]
) -> Path:
    """Return an archive in `work` that holds the image as one layer, under `tag`."""
    image, wanted = client.images.get(name).attrs, tools.architecture()
    if image.get("Architecture") != wanted:
        raise StressError(
            f"Docker does not have {name} for linux/{wanted}, which the nodes run. "
            f"Pull or build it with `--platform linux/{wanted}`."
        )
    layer = export(client, name, work / "layer.tar", labels)
    config = {key: image["Config"][key] for key in _RUN_SETTINGS if image["Config"].get(key)}
    return write_archive(work / "image.tar", [Image(tag, [layer], config)])


def export(client: docker.DockerClient, name: str, path: Path, labels: dict[str, str]) -> Path:
    """Write the image's files to `path`, as one layer."""
    container = client.containers.create(
        name, entrypoint=["never-started"], network_mode="none", labels=labels
    )
    try:
        with path.open("wb") as layer:
            layer.writelines(cast("Iterable[bytes]", container.export()))  # the stubs say `str`
    finally:
        container.remove(force=True, v=True)
    return path
