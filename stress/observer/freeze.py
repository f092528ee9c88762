"""Stops another container of this pod, by SIGSTOP. It runs under `-I -S`, so it stands alone."""

import contextlib
import os
import signal
import sys
import time
from pathlib import Path

WAIT_S = 5.0


def processes_of(container_id: str) -> list[int]:
    found = []
    for file in Path("/proc").glob("[0-9]*/cgroup"):
        with contextlib.suppress(OSError):
            if container_id in file.read_text():
                found.append(int(file.parent.name))
    return found


def thread_states(pid: int) -> set[str]:
    states = set()
    with contextlib.suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            with contextlib.suppress(OSError):
                states.add((task / "stat").read_text().rpartition(") ")[2][0])
    return states - {"Z", "X"}


def freeze(container_id: str) -> None:
    """Return once the kernel shows every thread stopped."""
    deadline = time.monotonic() + WAIT_S
    while pids := processes_of(container_id):
        if set().union(*map(thread_states, pids)) == {"T"}:
            return
        if time.monotonic() > deadline:
            sys.exit(f"the container's processes did not stop within {WAIT_S:.0f} s")
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGSTOP)
        time.sleep(0.01)
    sys.exit(f"no process of the container {container_id} can be seen from here")


if __name__ == "__main__":
    if len(sys.argv) != 2 or not sys.argv[1]:
        sys.exit("usage: freeze.py CONTAINER_ID")
    try:
        freeze(sys.argv[1])
    except PermissionError:
        sys.exit("the operator runs as another user: set `runAsUser` in its Deployment")
