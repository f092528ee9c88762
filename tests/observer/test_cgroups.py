import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from stress.observer.cgroups import CgroupError, CgroupReading, CgroupSettings, NodeTree

NODE = "ab12"
UID = "0f1e2d3c-aaaa-bbbb-cccc-123456789abc"
SLICES = "kubelet.slice/kubelet-kubepods.slice"
POD = f"pod{UID.replace('-', '_')}.slice"
BURSTABLE = f"{SLICES}/kubelet-kubepods-burstable.slice/kubelet-kubepods-burstable-{POD}"
LAYOUTS = ["v1", "v1 joined", "v2"]
READING = CgroupReading(2.0, 800, 0.25, pressure_s=1.5, starved_s=0.5)


def write_cgroup(root, layout, path, *, cpu_us=2_000_000, used=900, inactive=100, quota=None):
    pressure = "some avg10=0.00 avg60=0.00 total=1500000\nfull avg10=0.00 avg60=0.00 total=500000"
    if layout == "v2":
        (root / "cgroup.controllers").touch()
        trees = {
            "": {
                "cpu.stat": f"usage_usec {cpu_us}\nuser_usec 1\nthrottled_usec 250000",
                "cpu.weight": 2,
                "cpu.max": f"{quota or 'max'} 100000",
                "cpu.pressure": pressure,
                "memory.current": used,
                "memory.stat": f"anon 5\ninactive_file {inactive}\nactive_file 3",
            }
        }
    else:
        accounting = {"cpuacct.usage": cpu_us * 1000}
        cpu = {
            "cpu.stat": "nr_throttled 3\nthrottled_time 250000000",
            "cpu.shares": 51,
            "cpu.cfs_quota_us": quota or -1,
            "cpu.cfs_period_us": 100000,
        }
        trees = {
            "memory": {
                "memory.usage_in_bytes": used,
                "memory.stat": f"inactive_file 1\ntotal_inactive_file {inactive}",
            },
            "unified": {"cpu.pressure": pressure},
        }
        split = {"cpu": cpu, "cpuacct": accounting}
        trees |= split if layout == "v1" else {"cpu,cpuacct": cpu | accounting}
    for tree, files in trees.items():
        (root / tree / path).mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (root / tree / path / name).write_text(f"{text}\n")


def read_pod(root):
    tree = NodeTree(root, NODE)
    files = tree.open_pods({UID})[UID]
    try:
        return files.read(files.cpu_s()), files.settings()
    finally:
        files.close()
        tree.files.close()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("node", [f"docker/{NODE}", f"system.slice/docker-{NODE}.scope"])
@pytest.mark.parametrize(
    ("pod", "qos"),
    [
        (BURSTABLE, "Burstable"),
        (f"{SLICES}/kubelet-kubepods-{POD}", "Guaranteed"),
        (f"kubelet/kubepods/besteffort/pod{UID}", "BestEffort"),
        (f"system.slice/docker-{NODE}.scope/{BURSTABLE}", "Burstable"),
    ],
)
def test_a_pod_is_found_and_read(tmp_path, layout, node, pod, qos):
    write_cgroup(tmp_path, layout, node, cpu_us=9_000_000)
    write_cgroup(tmp_path, layout, f"{node}/{pod}")
    share = {"weight": 2} if layout == "v2" else {"shares": 51}
    assert read_pod(tmp_path) == (READING, CgroupSettings(qos, **share))


@seed(1)
@settings(max_examples=30, database=None, deadline=None)
@given(
    layout=st.sampled_from(LAYOUTS),
    cpu_us=st.integers(1, 2**52),
    used=st.integers(0, 2**50),
    inactive=st.integers(0, 2**50),
    quota=st.none() | st.integers(1000, 10**7),
)
def test_every_layout_gives_the_same_units(layout, cpu_us, used, inactive, quota):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        write_cgroup(root, layout, NODE)
        figures = {"cpu_us": cpu_us, "used": used, "inactive": inactive, "quota": quota}
        write_cgroup(root, layout, f"{NODE}/{BURSTABLE}", **figures)
        reading, found = read_pod(root)
    assert reading.cpu_s == pytest.approx(cpu_us / 1e6)
    assert reading.memory == max(0, used - inactive)
    assert found.quota_cores == (quota and quota / 100000)


def test_an_empty_twin_does_not_hide_the_pod(tmp_path):
    write_cgroup(tmp_path, "v1", NODE)
    write_cgroup(tmp_path, "v1", f"{NODE}/{BURSTABLE}", cpu_us=0, used=0)
    write_cgroup(tmp_path, "v1", f"{NODE}/docker/{NODE}/{BURSTABLE}")
    assert read_pod(tmp_path)[0] == READING


def test_what_the_kernel_lacks_is_none_and_not_zero(tmp_path):
    write_cgroup(tmp_path, "v1", NODE)
    write_cgroup(tmp_path, "v1", f"{NODE}/{BURSTABLE}")
    shutil.rmtree(tmp_path / "unified")
    shutil.rmtree(tmp_path / "memory")
    assert read_pod(tmp_path)[0] == CgroupReading(2.0, None, 0.25, None)


def test_an_open_file_is_read_afresh(tmp_path):
    write_cgroup(tmp_path, "v2", NODE)
    files = NodeTree(tmp_path, NODE).files
    write_cgroup(tmp_path, "v2", NODE, cpu_us=3_000_000)
    assert files.cpu_s() == 3.0
    files.close()


def test_a_missing_node_is_named(tmp_path):
    write_cgroup(tmp_path, "v2", "docker/another")
    with pytest.raises(CgroupError, match=NODE):
        NodeTree(tmp_path, NODE)
