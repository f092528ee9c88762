"""Debian 13 with only cgroup v2, under qemu's software emulation and with no network device."""

import subprocess
import sys
from pathlib import Path

from stress import progress
from stress.cluster import cache, programs
from stress.cluster.offline import debian

PACKAGES = (
    *("linux-image-cloud-amd64", "initramfs-tools", "systemd-sysv", "udev", "dbus"),
    *("docker.io", "docker-cli", "iptables", "iproute2", "procps", "python3"),
)
PYTHON = "3.13"
FOLDER = "root/project"
EXIT_STATUS = "reports/exit-status"
MEMORY_GIB = 6

_SERVICE = f"""[Unit]
After=docker.service
Wants=docker.service

[Service]
Type=oneshot
User=root
WorkingDirectory=/{FOLDER}
Environment=PYTHONUNBUFFERED=1
StandardOutput=tty
TTYPath=/dev/ttyS0
ExecStart=/bin/sh -c 'rm -r reports/*; sh -e /root/job.sh; echo $? > {EXIT_STATUS}; sync'
"""
_KERNEL_FLAGS = (
    *("root=/dev/vda", "rw", "console=ttyS0", "quiet", "panic=-1", "cgroup_no_v1=all"),
    *("mitigations=off", "tsc=reliable", "systemd.mask=serial-getty@ttyS0.service"),
    *("systemd.wants=job.service", "systemd.debug_shell=ttyS1"),
)


def system():
    """A cached tree of files, to be copied and added to."""

    def fill(folder):
        with progress.step("installing the guest's system"):
            debian.bootstrap(folder, PACKAGES)

    return cache.folder(f"guest/{cache.digest(debian.SUITE, PACKAGES)}", fill)


def install_project(tree):
    """For the guest's Python, and compiled here, where that takes seconds."""
    project, packages = tree / FOLDER, f"/usr/local/lib/python{PYTHON}/dist-packages"
    pip = (sys.executable, "-m", "pip")
    programs.run(*pip, "wheel", "--no-deps", "--wheel-dir", project / "dist", project)
    programs.run(
        *(*pip, "install", "--no-compile", "--only-binary=:all:", f"--python-version={PYTHON}"),
        *(f"--platform=manylinux{glibc}_x86_64" for glibc in ("_2_34", "_2_28", "2014")),
        *(f"--target={tree}{packages}", "--constraint", project / "requirements.txt"),
        *(project / "dist").glob("*.whl"),
    )
    compile_all = ("/usr/bin/python3", "-m", "compileall", "-qq", packages, f"/{FOLDER}")
    subprocess.run(["chroot", tree, *compile_all], check=False)  # some packages hold Python 2


def write_disk(tree, job, disk, stay):
    """`job` is a shell script, which runs in the project once Docker is up."""
    (tree / "root/job.sh").write_text(job)
    ending = "" if stay else "ExecStopPost=/usr/bin/systemctl poweroff --force\n"
    (tree / "etc/systemd/system/job.service").write_text(_SERVICE + ending)
    (tree / "etc/resolv.conf").write_text("nameserver 127.0.0.1\n")
    (tree / "etc/hosts").write_text("127.0.0.1 localhost\n")
    (tree / "etc/hostname").write_text("localhost\n")
    options = ("-q", "-t", "ext4", "-E", "lazy_itable_init=0,lazy_journal_init=0")
    programs.run("mke2fs", *options, "-d", tree, disk, "20G")


def boot(disk, slower, minutes):
    """Return when the guest is off. A root shell listens on a socket beside the disk.

    Emulation is many times slower than etcd's and Kubernetes' timeouts expect. So qemu's clock is
    made to run `slower` times too slowly, and to the guest its CPUs are that much faster.
    """
    qemu = debian.unpack("qemu-system-x86", "libfaketime", dependencies=True) / "usr"
    libraries = qemu / "lib/x86_64-linux-gnu"
    command = [
        *(libraries / "ld-linux-x86-64.so.2", "--library-path", libraries),
        *("--preload", libraries / "faketime/libfaketimeMT.so.1", qemu / "bin/qemu-system-x86_64"),
        *("-L", qemu / "share/qemu", "-L", qemu / "share/seabios", "-nodefaults", "-nic", "none"),
        *("-machine", "q35", "-accel", "tcg,thread=multi", "-cpu", "max", "-smp", "2"),
        *("-m", f"{MEMORY_GIB}G", "-display", "none", "-no-reboot", "-serial", "stdio"),
        *("-serial", f"unix:{disk.with_name('shell.sock')},server=on,wait=off"),
        *("-drive", f"file={disk},format=raw,if=virtio,cache=unsafe"),
        *("-kernel", system() / "vmlinuz", "-initrd", system() / "initrd.img"),
        *("-append", " ".join(_KERNEL_FLAGS)),
    ]
    env = {"QEMU_MODULE_DIR": str(libraries / "qemu"), "FAKETIME": f"+0 x{1 / slower}"}
    subprocess.run(command, env=env, stdin=subprocess.DEVNULL, check=True, timeout=minutes * 60)


def copy_reports(disk: Path, folder: Path):
    programs.run("debugfs", "-R", f"rdump /{FOLDER}/reports .", disk, cwd=folder)
