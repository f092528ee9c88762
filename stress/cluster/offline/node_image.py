"""A kind node image made from Debian's and conda-forge's packages."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from stress.cluster import programs, tools
from stress.cluster.images.archive import PATH, Files, Image, Symlink, write_archive, write_layer
from stress.cluster.offline import debian, slim

BUILT_LABEL = "etcd-stress.built-node"
FILES = Path(__file__).with_name("node")

VERSION = f"v{tools.KUBERNETES_VERSION}"
# With this tag kubeadm passes etcd 3.5's flags, not 3.6's.
ETCD_TAG = f"{slim.DEBIAN_ETCD_VERSION.removeprefix('v')}-0"

_PACKAGES = (
    *("systemd", "dbus", "containerd", "runc", "containernetworking-plugins", "iptables"),
    *("nftables", "iproute2", "conntrack", "ethtool", "mount", "kmod", "procps"),
)
# These would change the host, or fail in a container.
_MASKED_UNITS = (
    "systemd-binfmt.service",
    "proc-sys-fs-binfmt_misc.automount",
    "systemd-sysctl.service",
    "systemd-modules-load.service",
    "systemd-pstore.service",
    "modprobe@.service",
    "getty.target",
    "timers.target",
)
_CONTROL_PLANE = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")

# What a cluster of these nodes needs beyond kind's own settings.
KUBEADM_PATCHES: list[dict[str, object]] = [
    {"kind": "ClusterConfiguration", "etcd": {"local": {"imageTag": ETCD_TAG}}},
    # Without CAP_SYS_RESOURCE nothing may lower its OOM score.
    {"kind": "KubeletConfiguration", "oomScoreAdj": 0},
    {"kind": "KubeProxyConfiguration", "oomScoreAdj": 0, "mode": "nftables"},
]


def node_image(tag: str, work: Path) -> Image:
    with ThreadPoolExecutor(1) as pool:
        system = pool.submit(debian.bootstrap, work / "system.tar", _PACKAGES)
        kubernetes = write_layer(work / "kubernetes.tar", _kubernetes_files(work))
        layers = [system.result(), kubernetes]
    config = {
        "Env": [PATH, "container=docker"],
        "Entrypoint": ["/usr/local/bin/entrypoint"],
        "StopSignal": "SIGRTMIN+3",
        "Labels": {BUILT_LABEL: "true"},
    }
    return Image(tag, layers, config)


def _kubernetes_files(work: Path) -> Files:
    packages = (tools.KUBERNETES_SERVER, tools.KUBERNETES_NODE, tools.KUBERNETES_CLIENT)
    found = {
        program.name: program
        for package in (*packages, tools.COREDNS)
        for program in tools.fetch(package).iterdir()
    }
    wanted = programs.run(
        found["kubeadm"], "config", "images", "list", f"--kubernetes-version={VERSION}"
    )
    tags = {tag.rpartition("/")[2].partition(":")[0]: tag for tag in wanted.split()}
    units = "etc/systemd/system"
    containerd = (FILES / "containerd.toml").read_text().replace("PAUSE_IMAGE", tags["pause"])
    archives = _inner_images(work, found, tags)
    return {
        "kind/version": VERSION.encode(),
        **{f"kind/{name}": write_archive(work / name, held) for name, held in archives.items()},
        "usr/local/bin/entrypoint": (FILES / "entrypoint.sh").read_bytes(),
        "etc/containerd/config.toml": containerd.encode(),
        f"{units}/containerd.service": (FILES / "containerd.service").read_bytes(),
        f"{units}/kubelet.service": (FILES / "kubelet.service").read_bytes(),
        f"{units}/default.target": Symlink("/usr/lib/systemd/system/multi-user.target"),
        f"{units}/multi-user.target.wants/kubelet.service": Symlink("../kubelet.service"),
        **{f"{units}/{unit}": Symlink("/dev/null") for unit in _MASKED_UNITS},
        **{f"usr/bin/{name}": found[name] for name in ("kubeadm", "kubelet", "kubectl")},
    }


def _inner_images(
    work: Path, found: dict[str, Path], tags: dict[str, str]
) -> dict[str, list[Image]]:
    """What kubeadm expects to pull, by archive. A worker imports only the first."""
    libc = slim.package_layer(work, "libc6")

    def program(name: str, base: Path = libc) -> Image:
        path = f"usr/local/bin/{name}"
        layer = write_layer(work / f"{name}.tar", {path: found[name]})
        return Image(tags[name], [base, layer], {"Entrypoint": [f"/{path}"]})

    catatonit = next(debian.unpack("catatonit").glob("usr/bin/catatonit"))
    pause = write_layer(work / "pause.tar", {"pause": catatonit})
    etcd_tag = f"{tags['etcd'].rpartition(':')[0]}:{ETCD_TAG}"
    everywhere = [
        program("coredns"),
        # Without netbase's /etc/protocols, nft lists "udp" as 17. At its hourly full sync,
        # kube-proxy then takes every Service's rule for a stranger's, and deletes it.
        program("kube-proxy", slim.package_layer(work, "nftables", "conntrack", "netbase")),
        Image(tags["pause"], [libc, pause], {"Entrypoint": ["/pause", "-P"]}),
    ]
    etcd = slim.etcd_image(etcd_tag, work, slim.DEBIAN_ETCD_VERSION)
    return {"images.tar": everywhere, "control-plane.tar": [*map(program, _CONTROL_PLANE), etcd]}
