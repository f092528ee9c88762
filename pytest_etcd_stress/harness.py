"""Imports the harness, in a project that may have a `stress` of its own."""

import sys
from importlib import import_module
from pathlib import Path

import pytest

_BESIDE_US = str(Path(__file__).parents[1])


def load() -> None:
    """Call it before any import from `stress`."""
    sys.path.insert(0, _BESIDE_US)
    try:
        found = import_module("stress")
    finally:
        sys.path.remove(_BESIDE_US)
    if not any(Path(folder, "pytest_run").is_dir() for folder in getattr(found, "__path__", ())):
        raise pytest.UsageError(
            f"etcd-stress needs the name `stress`, and this run has imported {found!r}. "
            "Rename that, or give the folder above it an __init__.py."
        )
