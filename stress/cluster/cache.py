"""Downloads and builds, kept between runs under a name that follows their content."""

import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock


def root() -> Path:
    if chosen := os.environ.get("ETCD_STRESS_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "etcd-stress"


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def lock(name: str) -> FileLock:
    (root() / "locks").mkdir(parents=True, exist_ok=True)
    return FileLock(root() / "locks" / digest(name))


def folder(name: str, fill: Callable[[Path], None]) -> Path:
    """Return the cached folder `name`. It appears whole or not at all."""
    final = root() / name
    with lock(name):
        if not final.exists():
            partial = final.with_name(final.name + ".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            fill(partial)
            partial.rename(final)
    return final
