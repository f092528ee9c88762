"""Pulling, deriving and loading images, on a Docker that is a stand-in."""

import json
import sys
import tarfile
from types import SimpleNamespace
from unittest.mock import Mock

import docker
import pytest

from stress.cluster import cleanup
from stress.cluster.images import source
from stress.cluster.images.python_apps import PythonApps
from stress.cluster.images.source import Images
from stress.cluster.kind import node_images
from stress.errors import StressError
from tests.live import separate_cluster

# `save` fails for the names in $BROKEN, and `exec` keeps what it is sent.
DOCKER = """
import os, pathlib, sys
verb, *names = sys.argv[1:]
if verb == "save":
    if os.environ["BROKEN"] in names:
        sys.exit(os.environ["SAYS"])
    print(*names, end="")
elif sent := sys.stdin.buffer.read():
    folder = pathlib.Path(os.environ["RECEIVED"])
    (folder / str(len(list(folder.iterdir())))).write_bytes(sent)
"""
NO_LAYER = "content digest sha256:ab12: not found"


@pytest.fixture
def client(cache_root):
    cache_root.mkdir()
    client = Mock(present=set())

    def get(name):
        if name not in client.present:
            raise docker.errors.ImageNotFound(name)
        return client.image

    client.images.get = get
    return client


def test_an_error_in_the_middle_of_a_pull_is_the_one_shown(client):
    client.api.pull.return_value = [{"status": "Downloading"}, {"error": "no space left"}]
    with pytest.raises(StressError, match=r"cannot be pulled \(no space left\)"):
        Images(client, "run").named("team/tool:1")


def test_a_pull_counts_only_if_the_image_is_then_there(client):
    client.api.pull.return_value = [{"status": "Downloading"}]
    with pytest.raises(StressError, match="ended early"):
        Images(client, "run").named("busybox:1")
    client.api.pull = lambda name, **_: client.present.add(name) or [{"status": "Done"}]
    assert Images(client, "run").named("busybox:1") == "busybox:1"
    assert Images(client, "run").operator("team/operator:1") == "team/operator:1"


@pytest.mark.parametrize(
    ("present", "pulls", "version"),
    [([], True, "v3.6.18"), (["etcd:v3.6.18"], False, "v3.6.18"), ([], False, "v3.5.16")],
)
def test_the_default_etcd_is_current_wherever_it_can_be_had(client, present, pulls, version):
    client.present.update(present)
    client.api.pull = lambda name, **_: (pulls and client.present.add(name)) or []
    assert Images(client, "run").default_etcd_version("etcd:{}".format) == version


def test_a_machine_that_had_to_build_etcd_does_not_try_to_pull_it_in_every_run(client):
    client.present.add(source._built_etcd_tag("v3.5.16"))
    assert Images(client, "run").default_etcd_version("etcd:{}".format) == "v3.5.16"
    client.api.pull.assert_not_called()


def test_an_operators_bare_name_is_never_sent_to_a_registry(client):
    with pytest.raises(StressError, match="my-operator:dev is not here, and names no registry"):
        Images(client, "run").operator("my-operator:dev")
    client.present.add("my-operator:dev")
    assert Images(client, "run").operator("my-operator:dev") == "my-operator:dev"
    client.api.pull.assert_not_called()


@pytest.mark.parametrize(
    ("present", "default", "also"),
    [
        ({"etcd:v3.5.16"}, "v3.6.18", ["etcd:v3.5.16"]),
        ({"etcd:v3.5.16"}, "v3.5.16", []),
        (set(), "v3.6.18", []),
    ],
)
def test_the_release_that_the_examples_name_comes_too_if_it_can(client, present, default, also):
    client.present |= present
    client.api.pull.return_value = [{"error": "no such host"}]
    assert Images(client, "run").beside_default_etcd("etcd:{}".format, default) == also


def test_no_proxy_of_dockers_config_reaches_a_container_that_is_committed(
    tmp_path, cache_root, monkeypatch
):
    cache_root.mkdir()
    proxies = {"default": {"httpsProxy": "http://me:hunter2@proxy.test"}}
    (tmp_path / "config.json").write_text(json.dumps({"proxies": proxies}))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    real = docker.DockerClient(f"unix://{tmp_path}/no-engine.sock", version="1.44")
    real.api.create_container_from_config = sent = Mock(side_effect=InterruptedError)
    with pytest.raises(InterruptedError):
        real.containers.create("base")
    assert "hunter2" in str(sent.call_args)
    images = Mock(has=lambda tag: False, scratch_labels={})
    with pytest.raises(InterruptedError):
        PythonApps(real, images).extend("base", "app", {}, "app")
    assert sent.call_args.args[0]["Env"] == ["PYTHONPATH=/app:/packages"]


@pytest.fixture
def load(client, tmp_path):
    """Load two images, and return what the node was sent."""
    client.present |= {"whole:1", "partial:1"}
    config = {"Entrypoint": ["/etcd"], "User": "65532", "Cmd": None}
    client.image.attrs = {"Architecture": "", "Config": {}}  # as Docker 28.5.2 shows such an image
    client.containers.create.return_value.attrs = {"Config": config}
    client.containers.create.return_value.export.return_value = [b"all ", b"files"]
    received = tmp_path / "received"
    received.mkdir()
    container = SimpleNamespace(labels={cleanup.KIND_LABEL: "run"})
    node = SimpleNamespace(name="node", container=container, shell=lambda *_: "")

    def run(broken="", says=NO_LAYER):
        env = {"BROKEN": broken, "SAYS": says, "RECEIVED": str(received)}
        engine = SimpleNamespace(client=client, command=[sys.executable, "-c", DOCKER], env=env)
        node_images.load(engine, [node], {name: name for name in ("whole:1", "partial:1")})
        return sorted(received.iterdir())

    return run


def test_images_that_docker_can_save_go_in_one_stream(load, client):
    assert [file.read_text() for file in load()] == ["whole:1 partial:1"]
    client.containers.create.assert_not_called()


def test_only_an_image_that_lacks_a_layer_is_flattened(load, client):
    whole, flat = load(broken="partial:1")
    assert whole.read_text() == "whole:1"
    with tarfile.open(flat) as archive:
        (entry,) = json.load(archive.extractfile("manifest.json"))
        config = json.load(archive.extractfile(entry["Config"]))["config"]
        assert [archive.extractfile(name).read() for name in entry["Layers"]] == [b"all files"]
    assert entry["RepoTags"] == ["docker.io/library/partial:1"]
    assert (config["Entrypoint"], config["User"]) == (["/etcd"], "65532")
    client.containers.create.return_value.remove.assert_called_once()


def test_an_image_with_no_command_is_flattened_too_and_gets_no_proxy(load, client):
    create = client.containers.create
    refusal = docker.errors.APIError("no command specified", Mock(status_code=400))
    refusal.explanation = "no command specified"
    create.side_effect = [refusal, create.return_value]
    assert len(load(broken="partial:1")) == 2
    assert [call.kwargs["use_config_proxy"] for call in create.call_args_list] == [False, False]


def test_an_image_for_another_platform_is_named_with_the_fix(load, client):
    client.containers.create.side_effect = docker.errors.NotFound("does not provide the platform")
    with pytest.raises(StressError, match=r"does not have partial:1 for linux/.*--platform"):
        load(broken="partial:1")


def test_any_other_failure_to_load_is_passed_on(load, client):
    with pytest.raises(StressError, match="no space left"):
        load(broken="partial:1", says="no space left")
    client.containers.create.assert_not_called()


def test_off_debian_the_live_tests_registry_is_a_stock_image(client, monkeypatch):
    monkeypatch.setattr("platform.freedesktop_os_release", lambda: {"ID": "ubuntu"})
    client.present.add(separate_cluster.STOCK_REGISTRY)
    found = separate_cluster.registry_program(Images(client, "run"), "node")
    assert found == (separate_cluster.STOCK_REGISTRY, "/bin/registry", {})
