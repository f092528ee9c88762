"""A Docker engine of our own, for root on a Debian that has none.

It has its own socket, data and cgroups, and leaves the host's firewall and forwarding alone.
Runs share it: the last one to leave stops it, unless a kept cluster is in it.
"""

import contextlib
import fcntl
import os
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import IO

import docker
import psutil

from stress import progress
from stress.cluster import cache
from stress.cluster.offline import debian
from stress.errors import StressError
from stress.locks import try_lock
from stress.waiting import poll

START_TIMEOUT_S = 60
STOP_TIMEOUT_S = 20
LEAVE_HOST_ALONE = (
    *("--iptables=false", "--ip6tables=false", "--ip-forward=false"),
    *("--ip-masq=false", "--bridge=none"),
)


def _home() -> Path:
    return cache.root() / "engine"


def _name() -> str:
    return f"etcd-stress-{cache.digest(str(_home()))[:8]}"


def _run_folder() -> Path:
    return Path("/run") / _name()  # short, because socket paths are limited to 108 bytes


def address() -> str:
    return f"unix://{_run_folder()}/docker.sock"


def bin_folder() -> Path:
    return _home() / "bin"


def is_unpacked() -> bool:
    return bin_folder().exists()


def unpack() -> None:
    def fill(folder: Path) -> None:
        # Debian 12's engine asks for capabilities that a sandbox may lack; Debian 13's doesn't.
        engine = debian.unpack("docker.io", "docker-cli", "containerd")
        # These link against the C library, so they come from the host's own release.
        native = debian.unpack(
            *("iptables", "runc", "libseccomp2", "libxtables12", "libip4tc2", "libip6tc2"),
            *("libnftnl11", "libmnl0", "libnetfilter-conntrack3", "libnfnetlink0"),
            suite=debian.host_suite() or debian.SUITE,
        )
        for program in engine.glob("usr/*bin/*"):
            (folder / program.name).symlink_to(program)
        libraries = next(native.glob("usr/lib/*-linux-gnu"))
        settings = shlex.join(
            [f"LD_LIBRARY_PATH={libraries}", f"XTABLES_LIBDIR={libraries / 'xtables'}"]
        )
        # The engine needs iptables only inside each node's network namespace, for its DNS.
        for name, program_name in (("runc", "runc"), ("iptables", "iptables-nft")):
            program = next(native.glob(f"usr/*bin/{program_name}"))
            wrapper = folder / name
            wrapper.write_text(f'#!/bin/sh\nexec env {settings} {shlex.quote(str(program))} "$@"\n')
            wrapper.chmod(0o755)

    with progress.step(f"no Docker engine answers: unpacking a private one into {_home()}"):
        cache.folder("engine/bin", fill)


def set_weight(shares: int) -> None:
    """Of the cgroup that holds all of the engine's containers, once it has had one."""
    trees = Path("/sys/fs/cgroup")
    weights = {trees / "cpu" / _name() / "cpu.shares": shares}
    weights[trees / _name() / "cpu.weight"] = 1 + (shares - 2) * 9999 // 262_142
    for file, weight in weights.items():
        if file.exists():
            file.write_text(str(weight))


def hold() -> IO[str]:
    """The engine is not stopped while the returned file is open."""
    users = _users_file()
    fcntl.flock(users, fcntl.LOCK_SH)
    return users


def is_running() -> bool:
    return _daemon() is not None


def has_died() -> bool:
    return _run_folder().exists() and not is_running()  # an orderly stop removes the folder


def start() -> None:
    with cache.lock("engine"):
        # Ask the child itself whether it has died: just after exec, /proc shows no command line.
        child = None if is_running() else _launch()
        poll(lambda: _answers() or (child and child.poll() is not None), START_TIMEOUT_S)
        if not _answers():
            raise StressError(f"the private Docker engine did not start: see {_home()}/dockerd.log")


def stop_if_unused() -> None:
    with cache.lock("engine"), _users_file() as users:
        if not try_lock(users):
            return
        daemon = _daemon()
        if daemon is None or (poll(_answers, 5) and _client().containers.list(sparse=True)):
            return
        family = [daemon, *daemon.children(recursive=True)]
        daemon.terminate()
        if not poll(lambda: not is_running(), STOP_TIMEOUT_S):
            for process in family:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
        _remove_traces()


def _users_file() -> IO[str]:
    _home().mkdir(parents=True, exist_ok=True)
    return (_home() / "users").open("a")


def _launch() -> subprocess.Popen[bytes]:
    _run_folder().mkdir(mode=0o700, exist_ok=True)
    # A killed daemon that nobody has yet waited for would pass for one that runs.
    (_run_folder() / "docker.pid").unlink(missing_ok=True)
    settings = _run_folder() / "daemon.json"
    settings.write_text("{}")  # so that the host's own isn't read
    with contextlib.suppress(FileNotFoundError):
        (_home() / "dockerd.log").replace(_home() / "dockerd.previous.log")
    with (_home() / "dockerd.log").open("w") as log:
        daemon = subprocess.Popen(
            [
                bin_folder() / "dockerd",
                f"--host={address()}",
                f"--config-file={settings}",
                f"--data-root={_home() / 'data'}",
                f"--exec-root={_run_folder()}",
                f"--pidfile={_run_folder() / 'docker.pid'}",
                f"--cgroup-parent=/{_name()}",
                "--exec-opt=native.cgroupdriver=cgroupfs",
                *LEAVE_HOST_ALONE,
            ],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd="/",
            env={**os.environ, "PATH": f"{bin_folder()}:{os.environ['PATH']}:/usr/sbin:/sbin"},
            start_new_session=True,
        )
    (_run_folder() / "launched.pid").write_text(str(daemon.pid))
    return daemon


def _daemon() -> psutil.Process | None:
    try:
        process = psutil.Process(int((_run_folder() / "launched.pid").read_text()))
        return process if f"--host={address()}" in process.cmdline() else None
    except (OSError, ValueError, psutil.Error):
        return None


def _client() -> docker.DockerClient:
    return docker.DockerClient(base_url=address(), timeout=10)


def _answers() -> bool:
    try:
        return bool(_client().ping())
    except (docker.errors.DockerException, OSError):
        return False


def _remove_traces() -> None:
    for mount in reversed(psutil.disk_partitions(all=True)):
        if Path(mount.mountpoint).is_relative_to(_run_folder()):
            subprocess.run(["umount", mount.mountpoint], check=False, capture_output=True)
    shutil.rmtree(_run_folder(), ignore_errors=True)
    remove_cgroups(_name())


def remove_cgroups(name: str) -> None:
    """An engine leaves its parent cgroup behind, in each tree."""
    trees = Path("/sys/fs/cgroup")
    for parent in (trees / name, *trees.glob(f"*/{name}")):
        for group, _, _ in os.walk(parent, topdown=False):
            with contextlib.suppress(OSError):
                Path(group).rmdir()
