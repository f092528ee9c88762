"""Archives an image that Docker can run but cannot save.

The containerd image store does not download a layer that it has already unpacked from a file that
was compressed differently (moby/moby#49473). Docker then shows neither the image's platform nor its
settings, but a container that is made from it has those, and all its files.
"""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import cast

import docker
from docker.models.containers import Container

from stress.cluster import tools
from stress.cluster.images.archive import Image, write_archive
from stress.errors import StressError

_RUN_SETTINGS = ("Env", "Entrypoint", "Cmd", "User", "WorkingDir", "StopSignal")


def flattened(
    client: docker.DockerClient, name: str, tag: str, work: Path, labels: dict[str, str]
) -> Path:
    """Return an archive in `work` that holds the image as one layer, under `tag`."""
    layer = work / "layer.tar"
    settings = export(client, name, layer, labels)
    return write_archive(work / "image.tar", [Image(tag, [layer], settings)])


def export(
    client: docker.DockerClient, name: str, path: Path, labels: dict[str, str]
) -> dict[str, object]:
    """Write the image's files to `path`, as one layer. Return what it says of how to run it."""
    container = _unstarted_container(client, name, labels)
    try:
        with path.open("wb") as layer:
            layer.writelines(cast("Iterable[bytes]", container.export()))  # the stubs say `str`
    finally:
        container.remove(force=True, v=True)
    config = container.attrs["Config"]
    return {key: config[key] for key in _RUN_SETTINGS if config.get(key)}


def _unstarted_container(
    client: docker.DockerClient, name: str, labels: dict[str, str]
) -> Container:
    platform = f"linux/{tools.architecture()}"
    create = partial(
        client.containers.create,
        platform=platform,
        network_mode="none",
        labels=labels,
        use_config_proxy=False,
    )
    try:
        return create(name)
    except docker.errors.NotFound:
        raise StressError(
            f"Docker does not have {name} for {platform}, which the nodes run. "
            f"Pull or build it with `--platform {platform}`."
        ) from None
    except docker.errors.APIError as error:
        if "no command specified" not in str(error).lower():
            raise
        return create(name, ["no-command"])  # its pods name their own
