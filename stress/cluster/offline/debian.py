"""Debian packages, unpacked into the cache. The system's own package lists are not touched."""

import os
import platform
import re
import shutil
import tempfile
from collections.abc import Sequence
from functools import cache as once
from pathlib import Path

from stress.cluster import cache, programs
from stress.errors import StressError

SUITE = "trixie"  # Debian 13
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")


def host_suite() -> str | None:
    """The host's release, if it is a Debian that can run and build everything here."""
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        return None
    suite = release.get("VERSION_CODENAME")
    return suite if release.get("ID") == "debian" and suite in ("bookworm", SUITE) else None


def is_root_on_debian() -> bool:
    return host_suite() is not None and os.geteuid() == 0


def source_line(suite: str) -> str:
    return f"deb [signed-by={KEYRING}] {_mirror()} {suite} main"


def unpack(*names: str, suite: str = SUITE, dependencies: bool = False) -> Path:
    """Return a folder that holds the packages' files, and if asked those that they need."""

    def fill(folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=folder.parent) as downloads:
            apt = [*_apt(suite), "-o", f"Dir::Cache::archives={downloads}"]
            if dependencies:
                (Path(downloads) / "partial").mkdir()
                programs.run(*apt, "install", "--download-only", "--no-install-recommends", *names)
            else:
                programs.run(*apt, "download", *names, cwd=Path(downloads))
            for package in sorted(Path(downloads).glob("*.deb")):
                programs.run("dpkg-deb", "--extract", package, folder)
        for unused in ("doc", "man", "info", "locale"):
            shutil.rmtree(folder / "usr/share" / unused, ignore_errors=True)

    with cache.lock("apt"):
        return cache.folder(f"debian/{names[0]}-{cache.digest(suite, names, dependencies)}", fill)


def bootstrap(path: Path, packages: Sequence[str]) -> Path:
    """Install a whole system with these packages, into a folder or a `.tar`."""
    tool = unpack("mmdebstrap", suite=host_suite() or SUITE)
    programs.run(
        *("unshare", "--mount"),  # if it is killed, no /proc or /dev stays mounted in its tree
        *("perl", tool / "usr/bin/mmdebstrap", "--mode=root", "--variant=essential"),
        f"--include={','.join(packages)}",
        "--dpkgopt=force-unsafe-io",
        *(SUITE, path, source_line(SUITE)),
        env={"TMPDIR": str(path.parent)},
    )
    return path


@once
def _apt(suite: str) -> list[str]:
    home = cache.root() / "debian" / f"apt-{suite}"
    (home / "lists/partial").mkdir(parents=True, exist_ok=True)
    (home / "sources.list").write_text(source_line(suite) + "\n")
    (home / "status").touch()
    settings = {
        "Dir::Etc::sourcelist": home / "sources.list",
        "Dir::Etc::sourceparts": os.devnull,
        "Dir::State::lists": home / "lists",
        "Dir::State::status": home / "status",
        "Dir::State::extended_states": home / "extended_states",
        "Dir::Cache": home,
        "Dir::Cache::pkgcache": home / "pkgcache.bin",
        "Dir::Cache::srcpkgcache": home / "srcpkgcache.bin",
        "Debug::NoLocking": "true",
        "APT::Sandbox::User": "root",
        "Acquire::Retries": 3,
    }
    apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
    programs.run(*apt, "update", "--error-on=any")
    return apt


@once
def _mirror() -> str:
    """The Debian mirror that the host's own apt uses."""
    for line in programs.run("apt-get", "update", "--print-uris").splitlines():
        match = re.match(rf"'(.+)/dists/{host_suite()}/InRelease'", line)
        if match and match[1].rstrip("/").endswith(("/debian", ".list")):
            return match[1]
    raise StressError("apt has no Debian mirror to fetch packages from. Add one to its sources.")
