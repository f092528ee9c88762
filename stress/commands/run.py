"""`run`: pytest, with a plugin that adds the shipped scenarios."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from stress.config import options, pytest_files


def run(pytest_args: Sequence[str]) -> NoReturn:
    """Become pytest, so that signals and the exit code are its own."""
    if not any(arg.startswith(("-c", "--config-file")) for arg in pytest_args):
        pytest_files.refuse_unreadable(Path.cwd())
    words = ["-p", options.RUN_PLUGIN, *options.join_path_values(pytest_args)]
    sys.stdout.flush()
    os.execv(sys.executable, [sys.executable, "-m", "pytest", *words])
