"""Small images made from packages: etcd and Python. None has a shell."""

import shutil
from pathlib import Path

from stress.cluster import programs
from stress.cluster.images.archive import MERGED_USR, Files, Image, Symlink, write_layer
from stress.cluster.offline import debian
from stress.cluster.tools import architecture
from stress.errors import StressError

DEBIAN_ETCD_VERSION = "v3.5.16"
PYTHON_VERSION = "3.13"

_ETCD_MAIN = """package main

import (
	"os"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

func main() { etcdmain.Main(os.Args) }
"""


def package_layer(work: Path, *names: str, extra: Files | None = None) -> Path:
    """A layer of Debian packages and all that they need."""
    tree = debian.unpack(*names, dependencies=True)
    files = {**MERGED_USR, "usr": tree / "usr", "etc": tree / "etc", **(extra or {})}
    return write_layer(work / f"{names[0]}.tar", files)


def python_image(tag: str, work: Path) -> Image:
    link = {"usr/bin/python3": Symlink(f"python{PYTHON_VERSION}")}
    return Image(tag, [package_layer(work, f"python{PYTHON_VERSION}", "libstdc++6", extra=link)])


def etcd_image(tag: str, work: Path, version: str) -> Image:
    if version == DEBIAN_ETCD_VERSION and debian.is_root_on_debian():
        programs_folder = debian.unpack("etcd-server", "etcd-client") / "usr/bin"
        files = {f"usr/local/bin/{name}": programs_folder / name for name in ("etcd", "etcdctl")}
        layers = [package_layer(work, "libc6")]
    else:
        files = {"usr/local/bin/etcd": _compile_etcd(work, version)}
        layers = []
    layers.append(write_layer(work / "etcd.tar", files))
    return Image(tag, layers, {"Cmd": ["/usr/local/bin/etcd"]})


def _compile_etcd(work: Path, version: str) -> Path:
    if not shutil.which("go"):
        raise StressError(
            f"the image of etcd {version} is not here and cannot be pulled. "
            "Load it into Docker, or install Go so that it can be built."
        )
    # `go install` refuses etcd's own main package, whose module has replace directives.
    (work / "main.go").write_text(_ETCD_MAIN)
    (work / "go.mod").write_text(
        f"module etcd\n\ngo 1.21\n\nrequire go.etcd.io/etcd/server/v3 {version}\n"
    )
    programs.run(
        *("go", "build", "-mod=mod", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o=etcd"),
        cwd=work,
        env={"CGO_ENABLED": "0", "GOOS": "linux", "GOARCH": architecture(), "GOWORK": "off"},
    )
    return work / "etcd"
