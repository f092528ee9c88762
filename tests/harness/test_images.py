import hashlib
import json
import re
import tarfile
from pathlib import Path

import pytest

from stress.cluster.images.archive import PATH, Image, Symlink, write_archive, write_layer
from stress.cluster.images.python_apps import REQUIREMENTS
from stress.cluster.kind.node_images import qualified


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        ("python", "docker.io/library/python:latest"),
        ("etcd:v3.5.16", "docker.io/library/etcd:v3.5.16"),
        ("team/operator:dev", "docker.io/team/operator:dev"),
        ("example.com/team/operator", "example.com/team/operator:latest"),
        ("localhost/operator:dev", "localhost/operator:dev"),
        ("registry:5000/operator", "registry:5000/operator:latest"),
    ],
)
def test_the_name_that_containerd_stores(name, stored):
    assert qualified(name) == stored
    assert qualified(stored) == stored


def test_a_layer_can_be_used_by_any_user_whatever_the_umask(tmp_path):
    folder = tmp_path / "private"
    folder.mkdir(mode=0o700)
    (folder / "data").touch(mode=0o600)
    (folder / "program").touch(mode=0o700)
    files = {"app": folder, "script": b"#!/bin/sh\n", "text": b"hello", "bin": Symlink("usr/bin")}
    with tarfile.open(write_layer(tmp_path / "layer.tar", files)) as layer:
        assert {entry.name: entry.mode for entry in layer if not entry.issym()} == {
            "app": 0o755,
            "app/data": 0o644,
            "app/program": 0o755,
            "script": 0o755,
            "text": 0o644,
        }
        assert {(entry.uid, entry.gid) for entry in layer} == {(0, 0)}
        assert layer.getmember("bin").linkname == "usr/bin"
        assert layer.extractfile("text").read() == b"hello"


def test_a_linked_source_is_packed_as_its_content(tmp_path):
    (tmp_path / "real").write_bytes(b"content")
    (tmp_path / "link").symlink_to("real")
    with tarfile.open(write_layer(tmp_path / "layer.tar", {"file": tmp_path / "link"})) as layer:
        assert layer.extractfile("file").read() == b"content"


def test_an_archive_names_its_parts_by_digest_and_holds_a_shared_layer_once(tmp_path):
    base, top = (write_layer(tmp_path / name, {name: name.encode()}) for name in ("base", "top"))
    images = [Image("a:1", [base]), Image("b:1", [base, top], {"Cmd": ["/top"]})]
    with tarfile.open(write_archive(tmp_path / "images.tar", images)) as archive:
        names = archive.getnames()
        parts = {name: archive.extractfile(name).read() for name in names}
    assert len(names) == 5  # two layers, two configs and the manifest
    first, second = json.loads(parts.pop("manifest.json"))
    assert (first["RepoTags"], second["RepoTags"]) == (["a:1"], ["b:1"])
    assert [parts[name] for name in second["Layers"]] == [base.read_bytes(), top.read_bytes()]
    for name, content in parts.items():
        assert Path(name).stem == hashlib.sha256(content).hexdigest()
    config = json.loads(parts[second["Config"]])
    assert config["rootfs"]["diff_ids"] == [f"sha256:{Path(n).stem}" for n in second["Layers"]]
    assert config["config"] == {"Env": [PATH], "Cmd": ["/top"]}


def test_the_images_hold_the_versions_that_the_tests_ran_with_and_no_harness():
    tested = (Path(__file__).parents[2] / "requirements.txt").read_text().splitlines()
    shipped = REQUIREMENTS.read_text().splitlines()
    names = {re.fullmatch(r"([\w-]+)==\S+", pin)[1] for pin in shipped}
    assert set(shipped) - set(tested) == set()
    assert {"aetcd", "kubernetes"} <= names
    assert not {"pytest", "docker", "etcd3"} & names
