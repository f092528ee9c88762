"""Finds and reads the cgroups of nodes and pods, under cgroup v1 or v2."""

import contextlib
import os
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

NODE_DEPTH = 5  # rootless Docker: user.slice/user-N.slice/user@N.service/user.slice/docker-ID.scope
POD_DEPTH = 10
MOST_DIRECTORIES = 5000

_POD = re.compile(r"(?:.*-)?pod([0-9a-f][0-9a-f_-]{7,})(?:\.slice)?")
_UNITS = (".service", ".mount", ".socket", ".swap")


class CgroupError(Exception):
    """The tree is not what the sampler needs."""


@dataclass(frozen=True, slots=True)
class CgroupReading:
    cpu_s: float
    memory: int | None = None
    throttled_s: float = 0.0
    pressure_s: float | None = None  # some task waited for a CPU
    starved_s: float | None = None  # all that had work did


@dataclass(frozen=True, slots=True)
class CgroupSettings:
    qos: str = ""
    shares: int | None = None
    weight: int | None = None
    quota_cores: float | None = None


class CgroupFiles:
    """One cgroup, with a directory for each controller. Its files stay open until `close`."""

    def __init__(self, version: int, directories: dict[str, Path], qos: str = "") -> None:
        self._version = version
        self._directories = directories
        self._qos = qos
        self._descriptors: dict[str, int] = {}

    def close(self) -> None:
        while self._descriptors:
            os.close(self._descriptors.popitem()[1])

    def cpu_s(self) -> float | None:
        """None once the cgroup has gone."""
        if self._version == 1:
            return _scaled(_number(self._read("cpuacct", "cpuacct.usage")), 1e9)
        return _scaled(_field(self._read("cpu", "cpu.stat"), b"usage_usec "), 1e6)

    def read(self, cpu_s: float) -> CgroupReading:
        stat, memory_stat = self._read("cpu", "cpu.stat"), self._read("memory", "memory.stat")
        if self._version == 1:
            throttled = _scaled(_field(stat, b"throttled_time "), 1e9)
            used = _number(self._read("memory", "memory.usage_in_bytes"))
            inactive = _field(memory_stat, b"total_inactive_file ")
        else:
            throttled = _scaled(_field(stat, b"throttled_usec "), 1e6)
            used = _number(self._read("memory", "memory.current"))
            inactive = _field(memory_stat, b"inactive_file ")
        some, _, full = self._read("pressure", "cpu.pressure").partition(b"\n")
        return CgroupReading(
            cpu_s=cpu_s,
            memory=None if used is None else max(0, used - (inactive or 0)),
            throttled_s=throttled or 0.0,
            pressure_s=_scaled(_number(some.partition(b"total=")[2]), 1e6),
            starved_s=_scaled(_number(full.partition(b"total=")[2]), 1e6),
        )

    def settings(self) -> CgroupSettings:
        shares = weight = None
        if self._version == 1:
            shares = _number(self._read("cpu", "cpu.shares"))
            quota = _number(self._read("cpu", "cpu.cfs_quota_us"))
            period = _number(self._read("cpu", "cpu.cfs_period_us"))
        else:
            weight = _number(self._read("cpu", "cpu.weight"))
            limit, _, length = self._read("cpu", "cpu.max").partition(b" ")
            quota, period = _number(limit), _number(length)
        return CgroupSettings(
            self._qos, shares, weight, quota / period if quota and period else None
        )

    def _read(self, controller: str, name: str) -> bytes:
        if controller not in self._directories:
            return b""
        try:
            if name not in self._descriptors:
                self._descriptors[name] = os.open(self._directories[controller] / name, os.O_RDONLY)
            return os.pread(self._descriptors[name], 8192, 0)
        except OSError:  # the cgroup has gone, or the kernel lacks this file
            return b""


class NodeTree:
    """A node's cgroup and those below it: a container's, or without an id, the root."""

    def __init__(self, root: Path, container_id: str = "") -> None:
        self.version = 2 if (root / "cgroup.controllers").exists() else 1
        self._accounting = "cpu" if self.version == 2 else "cpuacct"
        names = (container_id, f"docker-{container_id}.scope")
        self._bases: dict[str, Path] = {}
        for controller, mount in _mounts(root, self.version).items():
            below = _walk(mount, NODE_DEPTH, lambda name: True)
            if not container_id:
                self._bases[controller] = mount
            elif base := next((path for path in below if path.name in names), None):
                self._bases[controller] = base
        self.files = CgroupFiles(self.version, self._bases)
        if self.files.cpu_s() is None:
            if not container_id:
                raise CgroupError(f"{root} is not a cgroup tree that counts CPU time")
            raise CgroupError(
                f"no cgroup of the container {container_id} under {root}: give its full id, and"
                " mount the host's cgroup tree there"
            )

    def open_pods(self, uids: Collection[str]) -> dict[str, CgroupFiles]:
        """Those of the pods that have begun to run here."""
        found: dict[str, CgroupFiles] = {}
        for uid, path in self._pods(self._accounting):
            if uid not in uids or uid in found:
                continue
            relative = path.relative_to(self._bases[self._accounting])
            files = CgroupFiles(self.version, self._directories(uid, relative), _qos(relative))
            # Under v1 an empty twin of the pod's cgroup may stand at another depth.
            if files.cpu_s():
                found[uid] = files
            else:
                files.close()
        return found

    def _directories(self, uid: str, relative: Path) -> dict[str, Path]:
        directories = {}
        for controller, base in self._bases.items():
            if (base / relative).is_dir():
                directories[controller] = base / relative
            elif path := next((p for each, p in self._pods(controller) if each == uid), None):
                directories[controller] = path
        return directories

    def _pods(self, controller: str) -> Iterator[tuple[str, Path]]:
        def may_hold_pods(name: str) -> bool:
            is_user_manager = name.startswith("user@")
            return not _POD.fullmatch(name) and (is_user_manager or not name.endswith(_UNITS))

        for path in _walk(self._bases[controller], POD_DEPTH, may_hold_pods):
            if pod := _POD.fullmatch(path.name):
                yield pod[1].replace("_", "-"), path


def _mounts(root: Path, version: int) -> dict[str, Path]:
    if version == 2:
        return dict.fromkeys(("cpu", "memory", "pressure"), root)
    joined = ("cpu,cpuacct", "cpuacct,cpu")
    candidates = {
        "cpu": ("cpu", *joined),
        "cpuacct": ("cpuacct", *joined),
        "memory": ("memory",),
        "pressure": ("unified",),
    }
    return {
        controller: mount
        for controller, names in candidates.items()
        if (mount := next((root / name for name in names if (root / name).is_dir()), None))
    }


def _walk(top: Path, depth: int, enter: Callable[[str], bool]) -> Iterator[Path]:
    """Directories, shallowest first."""
    level = [top]
    for _ in range(depth):
        below = []
        for parent in level[:MOST_DIRECTORIES]:
            with contextlib.suppress(OSError), os.scandir(parent) as entries:
                below += [parent / e.name for e in entries if e.is_dir(follow_symlinks=False)]
        yield from below
        level = [path for path in below if enter(path.name)]


def _qos(path: Path) -> str:
    if "besteffort" in path.parent.name:
        return "BestEffort"
    return "Burstable" if "burstable" in path.parent.name else "Guaranteed"


def _number(text: bytes) -> int | None:
    """None for anything but a count, such as the `max` and `-1` that mean no limit."""
    return int(text) if text.strip().isdigit() else None


def _field(text: bytes, name: bytes) -> int | None:
    return _number((b"\n" + text).partition(b"\n" + name)[2].partition(b"\n")[0])


def _scaled(value: int | None, per_second: float) -> float | None:
    return None if value is None else value / per_second
