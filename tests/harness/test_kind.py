import copy
import socket
import tempfile

import docker
import pytest
import yaml

from stress.cluster.kind import creation
from stress.cluster.kind.testbed import KindTestbed
from stress.cluster.offline import node_image

VOLUMES = {"hostPath": "/disk", "containerPath": creation.VOLUME_FOLDER}


@pytest.fixture
def users():
    return {
        "name": "mine",
        "networking": {"podSubnet": "10.1.0.0/16", "disableDefaultCNI": False},
        "nodes": [
            {"role": "control-plane", "extraMounts": [{"hostPath": "/a", "containerPath": "/b"}]},
            {"role": "worker"},
        ],
        "kubeadmConfigPatches": ["kind: KubeletConfiguration\nmaxPods: 50\n"],
    }


def test_the_users_config_is_left_as_it_was(users):
    before = copy.deepcopy(users)
    creation.complete_config(users, "/disk", built_node=True)
    assert users == before


def test_every_node_mounts_the_one_volume_folder_beside_its_own_mounts(users):
    nodes = creation.complete_config(users, "/disk", built_node=False)["nodes"]
    own = users["nodes"][0]["extraMounts"]
    assert [node["extraMounts"] for node in nodes] == [[*own, VOLUMES], [VOLUMES]]


def test_the_harness_owns_the_name_and_the_pod_network_but_not_the_subnet(users):
    config = creation.complete_config(users, "/disk", built_node=False)
    assert "name" not in config
    assert config["networking"]["disableDefaultCNI"] is True
    assert config["networking"]["podSubnet"] == "10.1.0.0/16"


@pytest.mark.parametrize("built", [False, True])
def test_only_a_built_node_gets_its_patches_and_the_users_come_last(users, built):
    config = creation.complete_config(users, "/disk", built)
    patches = [yaml.safe_load(text) for text in config["kubeadmConfigPatches"]]
    assert {patch in patches for patch in node_image.KUBEADM_PATCHES} == {built}
    assert (config["networking"].get("kubeProxyMode") == "nftables") is built
    assert patches[-1]["maxPods"] == 50


@pytest.mark.parametrize("config", [{}, {"nodes": None, "networking": None}])
def test_an_empty_config_is_one_node_on_kinds_service_subnet(config):
    (node,) = creation.complete_config(config, "/disk", built_node=False)["nodes"]
    assert node["role"] == "control-plane"
    assert creation.service_subnet(config) == "10.96.0.0/16"


@pytest.mark.parametrize(
    ("listens", "said"), [(True, None), (False, "the Docker engine has stopped")]
)
def test_only_an_engine_that_nobody_listens_for_is_dead(listens, said):
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{folder}/engine.sock")  # pytest's own folders are too deep for a socket
        if listens:
            server.listen()
        testbed = KindTestbed("name", None)
        address = f"unix://{folder}/engine.sock"
        testbed._impatient_client = docker.DockerClient(address, version="1.44", timeout=0.2)
        assert testbed.breakdown() == said


def test_each_network_setting_that_is_overruled_is_named(users):
    users["networking"] |= {"dnsSearch": ["corp.test"], "kubeProxyMode": "ipvs"}
    said = creation.overruled(users, creation.complete_config(users, "/disk", built_node=False))
    assert said == [
        "the kind config's networking.disableDefaultCNI is ignored: the harness needs true",
        "the kind config's networking.dnsSearch is ignored: the harness needs []",
    ]
    assert not creation.overruled({}, creation.complete_config({}, "/disk", built_node=True))
