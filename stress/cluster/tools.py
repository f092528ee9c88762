"""Pinned programs from conda-forge: kind, kubectl, helm and the parts of a node."""

import asyncio
import os
import platform
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from stress import progress
from stress.cluster import cache, engine, programs
from stress.errors import StressError

KUBERNETES_VERSION = "1.34.3"
OLDEST_KUBECTL_MINOR = 33  # kubectl supports a server that is one release newer


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    # On other platforms, the download is checked against the channel's index.
    linux_amd64_sha256: str


KIND = Package(
    "kubernetes-kind", "0.31.0", "141b8dc353e84caa5e2d5bcf7ab82f72b984c0f2cd71cb7ba153376843b9a914"
)
HELM = Package(
    "kubernetes-helm", "4.2.0", "3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b"
)
ACTIONLINT = Package(
    "actionlint", "1.7.12", "1fff5ee0d83045ef90104ca83f52b4c44feb4ab2036fc7903fe9733f50721209"
)
COREDNS = Package(
    "coredns", "1.8.4", "c08a38880c25d4e5ac2be81f308530d3be55a25b7ee6cbeea67552a449273c7e"
)
# Only the observer's own tests run it, where Debian's is out of reach.
ETCD = Package("etcd", "3.4.16", "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4")
KUBERNETES_CLIENT = Package(
    "kubernetes-client",
    KUBERNETES_VERSION,
    "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
)
KUBERNETES_SERVER = Package(
    "kubernetes-server",
    KUBERNETES_VERSION,
    "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
)
KUBERNETES_NODE = Package(
    "kubernetes-node",
    KUBERNETES_VERSION,
    "d1f62e267993e810823d9feecd9937b0295115d285a703e345630a9df4131c16",
)

# Each tool's package, and the arguments that make it print its version.
TOOLS = {
    "kind": (KIND, ["version"]),
    "kubectl": (KUBERNETES_CLIENT, ["version", "--client"]),
    "helm": (HELM, ["version"]),
    "actionlint": (ACTIONLINT, ["-version"]),
}


def architecture() -> str:
    """The engine's, which is not this Python's under Rosetta or with a remote engine."""
    if found := engine.users_engine():
        return str(found.client.version()["Arch"])
    machine = platform.machine().lower()
    return {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine)


def find_tool(name: str) -> Path | None:
    """A version of the tool that will do, if one is in the cache or on the PATH."""
    package, version_args = TOOLS[name]
    cached = cache.root() / _folder_name(package) / "bin" / name
    if cached.exists():
        return cached
    if found := shutil.which(name):
        try:
            printed = programs.run(found, *version_args, env={"KUBECONFIG": os.devnull})
        except StressError:
            return None
        if package.version in printed or (name == "kubectl" and _is_recent_kubectl(printed)):
            return Path(found)
    return None


def _is_recent_kubectl(printed: str) -> bool:
    """conda-forge lacks the pinned one on some platforms, and we use nothing that is new in it."""
    found = re.search(r"Client Version: v1\.(\d+)", printed)
    return bool(found and int(found[1]) >= OLDEST_KUBECTL_MINOR)


def optional_kubectl() -> Path | None:
    """Only a kustomization and an existing cluster need it, and they ask for it themselves."""
    try:
        return tool_path("kubectl")
    except StressError as error:
        progress.say(f"going on without kubectl: {error}")
        return None


def tool_path(name: str) -> Path:
    return find_tool(name) or fetch(TOOLS[name][0]) / name


def fetch(package: Package) -> Path:
    """Return the folder of the package's programs."""

    def fill(folder: Path) -> None:
        with progress.step(f"fetching {package.name} {package.version}"):
            try:
                asyncio.run(_download(package, folder))
            except StressError:
                raise
            except Exception as error:  # rattler's errors share no base class
                raise StressError(
                    f"cannot fetch {package.name} {package.version} from conda-forge: {error}. "
                    "Check the network, then run `etcd-stress setup` again."
                ) from None

    return cache.folder(_folder_name(package), fill) / "bin"


def _folder_name(package: Package) -> str:
    return f"tools/{package.name}-{package.version}"


async def _download(package: Package, folder: Path) -> None:
    import rattler
    from rattler.package_streaming import download_and_extract

    here = rattler.Subdir.current()
    client = rattler.Client.default_client()
    gateway = rattler.Gateway(cache_dir=cache.root() / "tools" / "index", client=client)
    wanted = [f"{package.name} =={package.version}"]
    found = await gateway.query(["conda-forge"], [here], wanted, recursive=False)
    records = [record for subdir in found for record in subdir if record.sha256]
    if str(here) == "linux-64":
        pinned = bytes.fromhex(package.linux_amd64_sha256)
        records = [record for record in records if record.sha256 == pinned]
    if not records:
        raise StressError(
            f"conda-forge has no {package.name} {package.version} with the pinned checksum for "
            f"{here}. Put that version on the PATH."
        )
    record = max(records, key=lambda record: record.build_number)
    checksum, _ = await download_and_extract(client, record.url, folder, record.sha256)
    if checksum != record.sha256:
        raise StressError(f"{package.name} arrived with a wrong checksum. Try again.")
