"""`setup`, `load`, `up` and `down`."""

import os
import shlex
import tarfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import docker

from stress import progress
from stress.cluster import engine, tools
from stress.cluster.kind import lifecycle
from stress.cluster.preparation import prepare
from stress.config.settings import Settings
from stress.errors import StressError

_OURS = "# Written by `etcd-stress up`.\n"


def setup(settings: Settings) -> int:
    name = lifecycle.new_name()
    with lifecycle.reaped(name):
        chosen = engine.connect(may_unpack=True)
        tools.optional_kubectl()
        prepare(chosen, settings, name)
    which = "a private engine, which runs start and stop" if chosen.private else chosen.address
    progress.say(f"ready, with {which}")
    return 0


def load(archives: Sequence[Path]) -> int:
    for archive in archives:
        if not archive.is_file() or not tarfile.is_tarfile(archive):
            raise StressError(
                f"{archive} is not an image archive. Make one with `docker save -o FILE IMAGE`."
            )
    with lifecycle.reaped(lifecycle.new_name()):
        client = engine.connect(may_unpack=True).client
        for archive in archives:
            try:
                with archive.open("rb") as stream:
                    images = client.images.load(stream)
            except docker.errors.DockerException as error:
                raise StressError(f"Docker cannot load {archive}: {error}") from None
            if not (tags := sorted({tag for image in images for tag in image.tags})):
                raise StressError(f"{archive} names no image. Save it by its tag, not by its id.")
            print(f"Loaded {', '.join(tags)}.")
    return 0


def up(settings: Settings, kubeconfig: Path) -> int:
    _refuse_to_overwrite(kubeconfig)
    kept = replace(settings, keep=True, reuse=True, proxy=False)
    with lifecycle.running(kept, may_unpack=True) as testbed:
        kubeconfig.unlink(missing_ok=True)
        kubeconfig.touch(mode=0o600)
        kubeconfig.write_text(_OURS + testbed.kubeconfig.read_text())
    kubectl = tools.optional_kubectl() or "kubectl"
    use = shlex.join([str(kubectl), f"--kubeconfig={kubeconfig}", "get", "pods"])
    print(f"{testbed.name} is up, until `etcd-stress down`. Try:\n  {use} -A")
    return 0


def down() -> int:
    removed = lifecycle.remove_kept()
    print(f"Removed {', '.join(removed)}." if removed else "No kept cluster was removed.")
    return 0


def _refuse_to_overwrite(kubeconfig: Path) -> None:
    if not kubeconfig.parent.is_dir() or not os.access(kubeconfig.parent, os.W_OK):
        raise StressError(f"--kubeconfig: {kubeconfig.parent} is not a folder that can be written")
    if kubeconfig.is_file():
        with kubeconfig.open("rb") as file:
            if file.read(len(_OURS)) in (b"", _OURS.encode()):
                return
    if kubeconfig.exists():
        raise StressError(f"--kubeconfig: {kubeconfig} exists and is not ours. Name a new file.")
