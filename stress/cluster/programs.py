"""Runs other programs so that none outlives the run."""

import contextlib
import os
import shlex
import signal
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path

from stress.errors import StressError

SHOWN_OUTPUT = 2500

# Each hears of a process group as it starts (True) and ends (False).
listeners: list[Callable[[int, bool], None]] = []


def run(
    *argv: str | Path,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    timeout_s: float = 900,
    on_start: Callable[[subprocess.Popen[str]], None] = lambda process: None,
) -> str:
    """Return the program's output. `env` adds to this process's environment."""
    words = [str(word) for word in argv]
    try:
        process = subprocess.Popen(
            words,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, **(env or {})},
            cwd=cwd,
            text=True,
            errors="replace",
            start_new_session=True,
        )
    except OSError as error:
        raise StressError(f"cannot run {words[0]}: {error.strerror}. Install it.") from None
    try:
        for listener in listeners:
            listener(process.pid, True)
        on_start(process)
        output, errors = process.communicate(timeout=timeout_s)
    except subprocess.TimeoutExpired:
        raise StressError(f"`{shlex.join(words)}` took over {timeout_s:.0f} s") from None
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        for listener in listeners:
            listener(process.pid, False)
    if process.returncode:
        raise StressError(f"`{shlex.join(words)}` failed:\n{(output + errors)[-SHOWN_OUTPUT:]}")
    return output
