"""The observer's and the reference operator's images, made from this package's own source."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import docker

import stress
from stress import progress
from stress.cluster import cache, programs, tools
from stress.cluster.images.archive import write_layer
from stress.cluster.images.source import Images
from stress.cluster.offline.slim import PYTHON_VERSION
from stress.errors import StressError

REQUIREMENTS = Path(__file__).with_name("runtime-requirements.txt")
OPERATOR_USER = "65532:65532"

_RECIPE = 2  # in every tag, so that no image of the first, which may hold a password, is used
_PACKAGE = Path(stress.__file__).parent


class PythonApps:
    """Each method returns a tag that follows the image's content, and builds it if it is new."""

    def __init__(self, client: docker.DockerClient, images: Images) -> None:
        self._client = client
        self._images = images

    def observer(self) -> str:
        sources = _sources("__init__.py", "clients", "record", "observer")
        return self.extend(self.runtime(), "observer", sources, "stress.observer")

    def operator(self, checkout: Path | None = None) -> str:
        """From this package, or from a checkout of another release of it."""
        package = checkout / "stress" if checkout else _PACKAGE
        names = ("__init__.py", "certificates.py", "quantity.py", "clients", "operator")
        sources = _sources(*names, package=package)
        sources |= _files_under(package.with_name("failpoints"))
        return self.extend(self.runtime(), "operator", sources, "stress.operator", OPERATOR_USER)

    def extend(
        self, base: str, name: str, sources: Mapping[str, Path], module: str, user: str = ""
    ) -> str:
        """Put `sources` on the import path of `base`, and make `module` the entry point."""
        contents = [(path, file.read_bytes()) for path, file in sorted(sources.items())]
        tag = f"etcd-stress/{name}:{cache.digest(base, contents, module, user)}"
        with cache.lock(tag):
            if not self._images.has(tag):
                with progress.step(f"building the {name} image"):
                    files = {f"app/{path}": file for path, file in sources.items()}
                    config = {"Entrypoint": ["python3", "-m", module], "User": user}
                    self._derive(base, tag, files, ["-m", module, "--help"], config)
        return tag

    def runtime(self) -> str:
        base = self._images.python()
        tag = f"etcd-stress/runtime:{cache.digest(base, REQUIREMENTS.read_text(), _RECIPE)}"
        with cache.lock(tag):
            if self._images.has(tag):
                return tag
            with (
                progress.step("installing the images' Python packages"),
                self._images.scratch_folder() as work,
            ):
                machine = {"amd64": "x86_64", "arm64": "aarch64"}[tools.architecture()]
                programs.run(
                    *(sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile"),
                    *("--only-binary=:all:", f"--python-version={PYTHON_VERSION}"),
                    *(f"--platform=manylinux{glibc}_{machine}" for glibc in ("_2_28", "2014")),
                    *("--target", work, "--requirement", REQUIREMENTS),
                )
                imports = "import aetcd.rpc, aiohttp.web, kubernetes.aio.config, prometheus_client"
                config = {"Env": ["PYTHONPATH=/app:/packages", "PYTHONUNBUFFERED=1"]}
                self._derive(base, tag, {"packages": Path(work)}, ["-c", imports], config)
        return tag

    def _derive(
        self,
        base: str,
        tag: str,
        files: Mapping[str, Path],
        trial: Sequence[str],
        config: Mapping[str, object],
    ) -> None:
        """A trial run proves that the image works, and compiles the bytecode that it uses."""
        container = self._client.containers.create(
            base,
            entrypoint=["python3", *trial],
            environment=["PYTHONPATH=/app:/packages"],
            user="0",
            network_mode="none",
            labels=self._images.scratch_labels,
            use_config_proxy=False,  # or the commit would keep the proxy's address and password
        )
        try:
            with self._images.scratch_folder() as work:
                layer = write_layer(Path(work, "layer.tar"), files)
                with layer.open("rb") as stream:
                    container.put_archive("/", stream)
            container.start()
            if container.wait()["StatusCode"]:
                raise StressError(f"{tag} does not start:\n{container.logs().decode()[-2000:]}")
            repository, _, version = tag.partition(":")
            unlabelled = dict.fromkeys(self._images.scratch_labels, "")
            container.commit(repository, version, conf={**config, "Labels": unlabelled})
        finally:
            container.remove(force=True)


def _sources(*names: str, package: Path = _PACKAGE) -> dict[str, Path]:
    return {
        path: file
        for path, file in _files_under(package).items()
        if file.relative_to(package).parts[0] in names
    }


def _files_under(package: Path) -> dict[str, Path]:
    return {file.relative_to(package.parent).as_posix(): file for file in package.rglob("*.py")}
