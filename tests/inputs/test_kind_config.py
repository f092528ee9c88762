import pytest
import yaml

from stress.config.kind_config import load_kind_config
from stress.errors import StressError

HEAD = "kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\n"
FULL = f"""{HEAD}
name: mine
featureGates: {{InPlacePodVerticalScaling: true}}
runtimeConfig: {{api/alpha: "false"}}
networking: {{ipFamily: ipv4, podSubnet: 10.1.0.0/16, disableDefaultCNI: true, dnsSearch: []}}
containerdConfigPatchesJSON6902: ["[]"]
kubeadmConfigPatchesJSON6902: [{{group: g, version: v1, kind: K, patch: "[]"}}]
nodes:
  - role: control-plane
    kubeadmConfigPatches: ["kind: InitConfiguration"]
    extraPortMappings:
      - {{containerPort: 80, hostPort: 8080}}
      - {{containerPort: 80, hostPort: 8080, protocol: UDP}}
  - role: worker
    labels: {{zone: a}}
    extraMounts: [{{hostPath: /data, containerPath: /data, readOnly: true}}]
"""


def load(tmp_path, text):
    (tmp_path / "kind.yaml").write_text(text)
    return load_kind_config(tmp_path / "kind.yaml")


def test_a_valid_config_comes_back_unchanged(tmp_path):
    assert load(tmp_path, FULL) == yaml.safe_load(FULL)


@pytest.mark.parametrize("nodes", ["", "nodes:\n", "nodes: []\n", "nodes: [{}]\n"])
def test_the_default_is_one_control_plane(tmp_path, nodes):
    assert load(tmp_path, HEAD + nodes)["nodes"] == [{"role": "control-plane"}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD.replace("Cluster", "Pod"), "line 1: kind: .*Cluster"),
        (HEAD.replace("alpha4", "alpha3"), "line 2: apiVersion: .*v1alpha4"),
        ("kind: Cluster\n", "apiVersion: missing"),
        (HEAD + "Nodes: []\n", "line 3: .*did you mean `nodes`"),
        (HEAD + "name: My_Cluster\n", "line 3: name: "),
        (HEAD + "nodes:\n- role: master\n", "line 4: .*control-plane, worker"),
        (HEAD + "nodes:\n- control-plane\n", "line 4: .*`key: value`"),
        (HEAD + "nodes:\n- role: worker\n", "line 3: .*no control plane"),
        (HEAD + "nodes:\n- role: control-plane\n- image: x\n", "line 5: .*one control plane"),
        (HEAD + "networking:\n  ipFamily: dual\n", "line 4: .*IPv4 only"),
        (HEAD + "networking:\n  podSubnet: fd00::/56\n", "line 4: .*IPv4 subnet"),
        (HEAD + "networking:\n  podSubnet: 10.0.0.0\n", "line 4: .*IPv4 subnet"),
        (HEAD + "networking:\n  apiServerPort: 70000\n", "line 4: .*65535"),
        (HEAD + "networking:\n  apiServerAddress: host\n", "line 4: .*IPv4 address"),
        (FULL.replace("UDP", "tcp"), "line 15: .*8080 is mapped twice"),
        (FULL.replace("UDP", "HTTP"), "line 15: .*TCP, UDP, SCTP"),
    ],
)
def test_a_mistake_names_its_line_and_the_fix(tmp_path, text, message):
    with pytest.raises(StressError, match=message):
        load(tmp_path, text)
