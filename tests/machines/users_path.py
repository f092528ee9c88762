"""Runs a command in this project as most users would.

That is not as root, on Python 3.14, and on a current Docker that the harness did not start, with
the containerd image store and images of several platforms to pull. Root on Debian gets all that
set up in a scratch folder. For anyone else the command is simply run, with what they have.
`{reports}` in the command stands for a folder whose contents end up in `--reports`.
"""

import argparse
import asyncio
import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import docker
import rattler

from stress import progress
from stress.cluster import cache, engine
from stress.cluster.images import source
from stress.cluster.images.archive import write_layer
from stress.cluster.images.flattening import export
from stress.cluster.kind import lifecycle
from stress.cluster.kind.node_images import qualified
from stress.cluster.offline import debian, slim
from stress.config.settings import ETCD_RELEASES
from tests.machines import checkout, current_docker, registry

PYTHON = "3.14"
USER = "nobody"
ETCD = "gcr.io/etcd-development/etcd"
ETCD_VERSIONS = (slim.DEBIAN_ETCD_VERSION, ETCD_RELEASES["3.5"], source.CURRENT_ETCD_VERSION)
DISTROLESS = {
    "etc/passwd": b"root:x:0:0:root:/root:/sbin/nologin\n" * 9,
    "etc/group": b"root:x:0:\n",
}
# What tells pip, Go and conda's clients how this machine reaches their packages.
PASSED_ON = ("PIP_", "GO", "SSL_", "REQUESTS_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "TERM")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.machines.users_path", usage=__doc__)
    parser.add_argument("--reports", type=Path, default=Path("reports"), help="where they end up")
    parser.add_argument("--scratch", type=Path, help="a folder to keep, for a quicker next time")
    parser.add_argument("command", nargs="+")
    args = parser.parse_args()
    if not debian.is_root_on_debian():
        progress.say("not root on Debian, so this runs with your own Docker and Python")
        return subprocess.run(_reporting_to(args.reports, args.command)).returncode
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        scratch = args.scratch or stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp"))
        return _run_as_user(stack, Path(scratch).absolute(), args.command, args.reports)


def _reporting_to(folder, command):
    return [word.replace("{reports}", str(folder)) for word in command]


def _run_as_user(stack, scratch, command, reports):
    user, home = pwd.getpwnam(USER), scratch / "home"
    for folder in (scratch, home, scratch / "registry", scratch / "docker", scratch / "bin"):
        folder.mkdir(exist_ok=True)
        folder.chmod(0o755)
    mirror = stack.enter_context(registry.serving(scratch / "registry"))
    address = stack.enter_context(
        current_docker.running(scratch / "docker", mirror.url, user.pw_gid)
    )
    if not (scratch / "published").exists():
        with progress.step("publishing the images on loopback"):
            _publish(mirror, docker.DockerClient(address, timeout=engine.API_TIMEOUT_S))
        (scratch / "published").touch()
    with progress.step(f"installing Python {PYTHON}"):
        asyncio.run(_install_python(scratch / "python"))
    shutil.copy(current_docker.programs() / "usr/bin/docker", scratch / "bin")
    project = checkout.copy_to(home / "project")
    subprocess.run(["chown", "-R", f"{user.pw_uid}:{user.pw_gid}", home], check=True)
    path = [scratch / "bin", scratch / "python/bin", *os.get_exec_path()]
    env = {name: value for name, value in os.environ.items() if name.upper().startswith(PASSED_ON)}
    env |= {"HOME": str(home), "USER": USER, "LANG": "C.UTF-8", "DOCKER_HOST": address}
    env["PATH"] = ":".join(str(each) for each in path if not Path(each).is_relative_to(Path.home()))
    _require_a_users_engine(address)
    as_user = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
    try:
        command = _reporting_to("reports", command)
        return subprocess.run(command, cwd=project, env=env, **as_user).returncode
    finally:
        if (project / "reports").exists():
            ignore = shutil.ignore_patterns("latest", "example")
            shutil.copytree(project / "reports", reports, ignore=ignore, dirs_exist_ok=True)


def _require_a_users_engine(address):
    info = docker.DockerClient(address).info()
    assert ["driver-type", "io.containerd.snapshotter.v1"] in info["DriverStatus"], info
    progress.say(f"as {USER}, on Docker {info['ServerVersion']} with the containerd image store")


def _publish(mirror, users_client):
    """The harness's own images, under the stock names."""
    name = lifecycle.new_name()
    with lifecycle.reaped(name):
        client = engine.connect(may_unpack=True).client
        images = source.Images(client, name)
        with images.scratch_folder() as work:

            def publish(stock, image, below=(), **options):
                layer = Path(work, "layer.tar")
                export(client, image, layer, images.scratch_labels)
                config = client.images.get(image).attrs["Config"]
                return mirror.publish(qualified(stock), [*below, layer], config, **options)

            publish(source.STOCK_PYTHON, images.python())
            base = write_layer(Path(work, "distroless.tar"), DISTROLESS)
            # One layer that each has compressed in its own way, as with etcd's real images.
            # Docker then cannot save the second that it pulls, which tests `images.flattening`.
            for level, version in zip((9, 0, 1), ETCD_VERSIONS, strict=True):
                stock = f"{ETCD}:{version}"
                publish(stock, images.etcd(stock, version), [base], compression=level)
            # The stock node is pinned by a digest that ours can't have, so it keeps its own name.
            node = images.node()
            if node != source.STOCK_NODE:
                publish(node, node)
                users_client.images.pull(node)


async def _install_python(prefix):
    home = cache.root() / "tools"
    gateway = rattler.Gateway(cache_dir=home / "index")
    wanted = [f"python {PYTHON}.* *_cp{PYTHON.replace('.', '')}"]
    virtual = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], wanted, gateway, virtual_packages=virtual)
    await rattler.install(records, prefix, cache_dir=home / "packages", show_progress=False)


if __name__ == "__main__":
    sys.exit(main())
