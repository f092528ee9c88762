"""A registry on loopback, whose images are shaped like published ones."""

import gzip
import hashlib
import json
import socket
import subprocess
import urllib.request
from contextlib import contextmanager

from stress.cluster import tools
from stress.cluster.images.archive import write_layer
from stress.cluster.offline import debian
from stress.waiting import poll
from tests.live.separate_cluster import REGISTRY_CONFIG

OCI = "application/vnd.oci.image"


@contextmanager
def serving(folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = "{}:{}".format(*free.getsockname())
    config, log = folder / "registry.yaml", folder / "registry.log"
    config.write_text(REGISTRY_CONFIG.format(address=address, storage=folder))
    program = debian.unpack("docker-registry") / "usr/bin/docker-registry"
    with (
        log.open("w") as out,
        subprocess.Popen([program, "serve", config], stdout=out, stderr=out) as server,
    ):
        try:
            assert poll(lambda: "listening on" in log.read_text(), 20), log.read_text()
            yield Registry(f"http://{address}", folder)
        finally:
            server.terminate()


class Registry:
    def __init__(self, url, folder):
        self.url = url
        self._folder = folder

    def publish(self, name, layers, config, compression=1):
        """As an index of two platforms, the wrong one first. Return the index's digest.

        A mirror is asked for the name without its host, so that is what is stored.
        """
        repository, _, tag = name.partition("/")[2].partition(":")
        here = tools.architecture()
        other = "arm64" if here == "amd64" else "amd64"
        placeholder = write_layer(self._folder / "other.tar", {"not-runnable": name.encode()})
        manifests = [
            self._image(repository, other, [placeholder], config, compression),
            self._image(repository, here, layers, config, compression),
        ]
        return self._document(repository, "index", {"manifests": manifests}, tag)["digest"]

    def _image(self, repository, architecture, layers, config, compression):
        platform = {"os": "linux", "architecture": architecture}
        contents = [layer.read_bytes() for layer in layers]
        rootfs = {"type": "layers", "diff_ids": list(map(_digest, contents))}
        described = json.dumps({**platform, "config": config, "rootfs": rootfs}).encode()
        packed = [gzip.compress(each, compression, mtime=0) for each in contents]
        manifest = {
            "config": self._blob(repository, f"{OCI}.config.v1+json", described),
            "layers": [self._blob(repository, f"{OCI}.layer.v1.tar+gzip", each) for each in packed],
        }
        return {**self._document(repository, "manifest", manifest), "platform": platform}

    def _blob(self, repository, media_type, content):
        upload = _send("POST", f"{self.url}/v2/{repository}/blobs/uploads/")["Location"]
        _send("PUT", f"{upload}&digest={_digest(content)}", content)
        return _descriptor(media_type, content)

    def _document(self, repository, kind, fields, tag=None):
        media_type = f"{OCI}.{kind}.v1+json"
        content = json.dumps({"schemaVersion": 2, "mediaType": media_type, **fields}).encode()
        url = f"{self.url}/v2/{repository}/manifests/{tag or _digest(content)}"
        _send("PUT", url, content, media_type)
        return _descriptor(media_type, content)


def _send(method, url, content=b"", media_type="application/octet-stream"):
    request = urllib.request.Request(url, content, {"Content-Type": media_type}, method=method)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(request, timeout=300) as response:
        return response.headers


def _digest(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def _descriptor(media_type, content):
    return {"mediaType": media_type, "digest": _digest(content), "size": len(content)}
