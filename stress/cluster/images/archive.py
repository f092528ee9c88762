"""Writes image layers and archives, in the format that Docker and containerd both load."""

import hashlib
import io
import json
import tarfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from stress.cluster.tools import architecture

PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass(frozen=True)
class Symlink:
    to: str


Files = Mapping[str, Path | bytes | Symlink]

# What Debian's base-files would give: its packages count on a merged /usr.
MERGED_USR: Files = {name: Symlink(f"usr/{name}") for name in ("bin", "sbin", "lib", "lib64")}


@dataclass(frozen=True)
class Image:
    tag: str
    layers: Sequence[Path]
    config: Mapping[str, object] = field(default_factory=dict)


def write_layer(path: Path, files: Files) -> Path:
    """Pack files and folders under the given names. Bytes become a file, executable after `#!`."""
    with tarfile.open(path, "w") as layer:
        for name, source in files.items():
            if isinstance(source, Path):
                layer.add(source.resolve(), name, filter=_owned_by_root)
            elif isinstance(source, Symlink):
                entry = tarfile.TarInfo(name)
                entry.type, entry.linkname = tarfile.SYMTYPE, source.to
                layer.addfile(entry)
            else:
                _add_bytes(layer, name, source)
    return path


def write_archive(path: Path, images: Sequence[Image]) -> Path:
    digests = {layer: _sha256(layer) for image in images for layer in image.layers}
    manifest = []
    with tarfile.open(path, "w") as archive:
        for layer, digest in digests.items():
            archive.add(layer, f"{digest}.tar")
        for image in images:
            layers = [digests[layer] for layer in image.layers]
            config = json.dumps(
                {
                    "architecture": architecture(),
                    "os": "linux",
                    "config": {"Env": [PATH], **image.config},
                    "rootfs": {"type": "layers", "diff_ids": [f"sha256:{d}" for d in layers]},
                }
            ).encode()
            name = f"{hashlib.sha256(config).hexdigest()}.json"
            _add_bytes(archive, name, config)
            manifest.append(
                {"Config": name, "RepoTags": [image.tag], "Layers": [f"{d}.tar" for d in layers]}
            )
        _add_bytes(archive, "manifest.json", json.dumps(manifest).encode())
    return path


def _owned_by_root(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = "root"
    entry.mode |= 0o555 if entry.mode & 0o100 else 0o444  # whatever the user's umask was
    return entry


def _add_bytes(archive: tarfile.TarFile, name: str, content: bytes) -> None:
    entry = tarfile.TarInfo(name)
    entry.size = len(content)
    entry.mode = 0o755 if content.startswith(b"#!") else 0o644
    archive.addfile(entry, io.BytesIO(content))


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
