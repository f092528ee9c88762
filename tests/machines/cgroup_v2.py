"""Runs scenarios on kind in an emulated machine that has only cgroup v2."""

import argparse
import json
import shlex
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from stress import progress
from stress.cluster import engine, programs, tools
from stress.cluster.images.python_apps import PythonApps
from stress.cluster.images.source import Images
from stress.cluster.kind import lifecycle
from stress.cluster.offline import debian, slim
from tests.machines import checkout, guest

# What depends on cgroups: the node's entry point, the CPU weight and budget, the sampler, the
# freeze and the disk throttle. Two scenarios of tier 1 show that the cluster works at all.
SCENARIOS = (
    "tiers/test_basics.py::test_bring_up_keeps_a_keyset[3]",
    "tiers/test_basics.py::test_member_is_burstable_with_no_limit",
    "tiers/test_calibration.py::test_watcher_measures_a_known_gap",
    "tiers/test_calibration.py::test_sampler_agrees_with_the_kernel",
    "tiers/test_recovery.py::test_slow_disk_loses_nothing",
    "tests/machines/cgroup_v2_scenarios.py",
)
ETCD = f"gcr.io/etcd-development/etcd:{slim.DEBIAN_ETCD_VERSION}"


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.machines.cgroup_v2", usage=__doc__)
    parser.add_argument("--reports", type=Path, default=Path("reports/cgroup-v2"))
    parser.add_argument("--slower", type=float, default=6, help="how slowly the guest's clock runs")
    parser.add_argument("--minutes", type=float, default=120, help="when to give up")
    parser.add_argument("--stay", action="store_true", help="keep the guest and its cluster up")
    args = parser.parse_args()
    if not debian.is_root_on_debian() or tools.architecture() != "amd64":
        parser.error("the guest is made of Debian's packages, which takes root on Debian and amd64")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        disk = Path(scratch, "disk.img")
        _make_disk(disk, args.stay)
        progress.say(f"booting the guest, which has a shell at {scratch}/shell.sock")
        guest.boot(disk, args.slower, args.minutes)
        guest.copy_reports(disk, disk.parent)
        ignore = shutil.ignore_patterns("latest")
        shutil.copytree(disk.parent / "reports", args.reports, ignore=ignore, dirs_exist_ok=True)
        return trouble(disk.parent)


def trouble(folder):
    """pytest counts a skip as no failure, but here it means that nothing was shown."""
    status, summary = folder / guest.EXIT_STATUS, folder / "reports/latest/summary.json"
    if not status.exists() or status.read_text().strip() != "0":
        return "The guest's run failed, or did not end."
    skipped = json.loads(summary.read_text())["skipped"]
    return "\n".join(f"{name} was skipped: {why}" for name, why in skipped.items()) or None


def _make_disk(disk, stay):
    tree = disk.with_name("tree")
    programs.run("cp", "--archive", guest.system(), tree)
    with progress.step("putting the project and its images on the guest's disk"):
        checkout.copy_to(tree / guest.FOLDER)
        guest.install_project(tree)
        for tool in ("kind", "helm"):
            shutil.copy(tools.tool_path(tool), tree / "usr/local/bin")
        node = _save_images(tree / "root/images.tar")
        flags = [f"--stress-node-image={node}", f"--stress-etcd-version={slim.DEBIAN_ETCD_VERSION}"]
        pytest = ["python3", "-m", "pytest", "-v", *SCENARIOS, *flags, *["--stress-keep"] * stay]
        job = f"docker load --quiet --input /root/images.tar\n{shlex.join(pytest)}\n"
        guest.write_disk(tree, job, disk, stay)
    shutil.rmtree(tree)


def _save_images(archive):
    """Their tags follow their content, so the guest builds none again. Return the node's."""
    name = lifecycle.new_name()
    with lifecycle.reaped(name):
        docker = engine.connect(may_unpack=True)
        images = Images(docker.client, name)
        apps, node = PythonApps(docker.client, images), images.tagged(images.node())
        saved = [node, images.python(), apps.runtime(), apps.observer(), apps.operator()]
        saved.append(images.etcd(ETCD, slim.DEBIAN_ETCD_VERSION))
        programs.run(*docker.command, "save", "--output", archive, *saved, env=docker.env)
    return node


if __name__ == "__main__":
    sys.exit(main())
