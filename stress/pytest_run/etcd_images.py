"""Loads the releases of etcd that a run's scenarios need, before the first of them begins.

A load may be a build, so nothing runs beside it. In the middle of a run, the cluster would first
have to fall idle, once for each release.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from stress.cluster.testbed import Testbed
from stress.errors import StressError
from stress.targets.target import Target


def load_once(folder: Path, testbed: Testbed, target: Target, versions: Iterable[str]) -> None:
    """Every worker calls it before its first turn. One loads, and the others wait."""
    tried = folder / "etcd-images-tried"
    with FileLock(folder / "etcd-images.lock"):
        if tried.exists():
            return
        tried.touch()
        for version in sorted(set(versions)):
            image = target.members.image_for(version)
            with suppress(StressError):  # the scenario that needs it tries again, and says why
                testbed.ensure_etcd(image, version)
