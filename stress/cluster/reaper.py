"""A detached process that cleans up when the run's controller ends, however it ends.

It waits for its standard input to close, which the kernel does even after a SIGKILL. An orderly
end takes the same path, so that path is tested by every run.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time

import docker

from stress.cluster import cache, cleanup, engine, programs
from stress.cluster.offline import private_engine
from stress.errors import StressError

ATTEMPTS = 5


class Reaper:
    def __init__(self, cluster_name: str, borrowed: bool) -> None:
        """A borrowed cluster stays, as does one marked as kept; only the observer goes."""
        cache.root().mkdir(parents=True, exist_ok=True)
        self._log = cache.root() / "reaper.log"
        with self._log.open("a") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, cluster_name, str(borrowed)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                start_new_session=True,
            )
        assert self._process.stdout
        with self._process.stdout as ready:
            if not ready.readline():
                raise StressError(f"the clean-up process did not start: see {self._log}")
        programs.listeners.append(self._tell)

    def finish(self) -> None:
        """Clean up now, and wait for it."""
        programs.listeners.remove(self._tell)
        assert self._process.stdin
        self._process.stdin.close()
        if self._process.wait():
            raise StressError(f"the clean-up failed: see {self._log}")

    def _tell(self, group: int, started: bool) -> None:
        assert self._process.stdin
        self._process.stdin.write(f"{group if started else -group}\n".encode())


def _reap(name: str, borrowed: bool) -> None:
    with private_engine.hold():
        print("ready", flush=True)
        groups: set[int] = set()
        for group in map(int, sys.stdin):
            if group > 0:
                groups.add(group)
            else:
                groups.discard(-group)
        for group in groups:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)
        if groups:
            time.sleep(2)  # the engine may still be creating what they asked for
        for scratch in cache.root().glob(f"{name}-*"):
            shutil.rmtree(scratch, ignore_errors=True)
        try:
            _leave_existing_cluster(name)
        finally:
            _remove(name, borrowed)


def _leave_existing_cluster(name: str) -> None:
    if (cleanup.state_folder(name) / cleanup.CREATED_KINDS).exists():
        from stress.cluster.existing import removal  # here, so that other runs start sooner

        removal.remove_run(name)


def _remove(name: str, borrowed: bool) -> None:
    for attempts_left in reversed(range(ATTEMPTS)):
        try:
            running = engine.holding(cleanup.state_folder(name))
            if not borrowed and name not in cleanup.kept_clusters():
                cleanup.remove_cluster(running.client if running else None, name)
            elif running:
                cleanup.remove_helpers(running.client, name)
            return
        except (docker.errors.DockerException, OSError):
            if not attempts_left:
                raise
            time.sleep(2)


if __name__ == "__main__":
    try:
        _reap(sys.argv[1], borrowed=sys.argv[2] == "True")
    except StressError as error:
        sys.exit(str(error))
    finally:
        private_engine.stop_if_unused()
