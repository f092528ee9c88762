"""etcd's image with the two programs that the stock one has beside it, for snapshots."""

from dataclasses import replace
from pathlib import Path

from stress.cluster import programs
from stress.cluster.images.archive import Image, write_layer
from stress.cluster.offline import debian, slim
from stress.cluster.tools import architecture


def etcd_with_tools(tag: str, work: Path, version: str) -> Image:
    image = slim.etcd_image(tag, work, version)
    if version == slim.DEBIAN_ETCD_VERSION and debian.is_root_on_debian():
        tools = [debian.unpack("etcd-server", "etcd-client") / "usr/bin/etcdutl"]
    else:
        tools = [_compile(work / name, version) for name in ("etcdctl", "etcdutl")]
    layer = write_layer(work / "tools.tar", {f"usr/local/bin/{each.name}": each for each in tools})
    return replace(image, layers=[*image.layers, layer])


def _compile(folder: Path, version: str) -> Path:
    """As a dependency, because `go install` refuses a module that has replace directives."""
    module = f"go.etcd.io/etcd/{folder.name}/v3"
    folder.mkdir()
    (folder / "go.mod").write_text(f"module tool\n\ngo 1.21\n\nrequire {module} {version}\n")
    programs.run(
        *("go", "build", "-mod=mod", "-trimpath", "-buildvcs=false", "-ldflags=-s -w"),
        *(f"-o={folder.name}", module),
        cwd=folder,
        env={"CGO_ENABLED": "0", "GOOS": "linux", "GOARCH": architecture(), "GOWORK": "off"},
    )
    return folder / folder.name
