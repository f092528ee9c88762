"""A current Docker with the containerd image store, which the harness takes for its user's own."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import docker

from stress.cluster.offline import debian, private_engine
from stress.waiting import poll

SUITE = "sid"  # Debian 13 has Docker 26, where that store was young
MIRRORED = ("docker.io", "gcr.io")  # not all: a test may push to a registry of its own

# Only this engine's own view of /etc gets the mirror.
_WITH_MIRROR = 'mount -t overlay -o "lowerdir=$1:/etc" etc /etc && shift && exec "$@"'


def programs():
    return debian.unpack("docker.io", "docker-cli", "containerd", suite=SUITE)


@contextmanager
def running(folder, mirror, group):
    """Yield its address, for members of `group`. It asks `mirror` for the stock images."""
    for registry in MIRRORED:
        hosts = folder / "etc/docker/certs.d" / registry / "hosts.toml"
        hosts.parent.mkdir(parents=True, exist_ok=True)
        hosts.write_text(f'server = "{mirror}"\n')
    settings = {"features": {"containerd-snapshotter": True}}
    (folder / "etc/docker/daemon.json").write_text(json.dumps(settings))
    if not private_engine.is_unpacked():
        private_engine.unpack()  # for its runc and iptables
    path = [*programs().glob("usr/*bin"), private_engine.bin_folder(), os.environ["PATH"]]
    run = Path(tempfile.mkdtemp(dir="/run", prefix="etcd-stress-users-"))
    run.chmod(0o711)
    address = f"unix://{run}/docker.sock"
    command = [
        *("unshare", "--mount", "sh", "-c", _WITH_MIRROR, "-", folder / "etc", "dockerd"),
        *(f"--host={address}", f"--group={group}", f"--data-root={folder / 'data'}"),
        *(f"--exec-root={run}", f"--pidfile={run}/docker.pid", f"--cgroup-parent=/{run.name}"),
        *("--exec-opt=native.cgroupdriver=cgroupfs", *private_engine.LEAVE_HOST_ALONE),
    ]
    log = folder / "dockerd.log"
    with log.open("w") as out:
        env = {**os.environ, "PATH": ":".join(map(str, path))}
        # In a session of its own, it outlives a Ctrl-C for long enough to clear up.
        daemon = subprocess.Popen(command, stdout=out, stderr=out, env=env, start_new_session=True)
    try:
        assert poll(lambda: "API listen on" in log.read_text(), 60), log.read_text()[-2000:]
        yield address
    finally:
        _stop(daemon, address)
        shutil.rmtree(run)
        private_engine.remove_cgroups(run.name)


def _stop(daemon, address):
    with suppress(docker.errors.DockerException):
        client = docker.DockerClient(address)
        for container in client.containers.list(all=True, sparse=True):
            container.remove(force=True, v=True)
        client.networks.prune()  # their bridges are the host's
    daemon.terminate()
    daemon.wait()
