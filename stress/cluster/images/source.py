"""Stock images where they are here or can be pulled, and otherwise ones built from packages."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import docker

from stress import progress
from stress.cluster import cache, cleanup, tools
from stress.cluster.images.archive import Image, write_archive
from stress.cluster.offline import debian, etcd_tools, node_image, slim
from stress.config.settings import ETCD_RELEASES
from stress.errors import StressError

STOCK_NODE = (
    f"kindest/node:v{tools.KUBERNETES_VERSION}"
    "@sha256:08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48"
)
STOCK_PYTHON = f"python:{slim.PYTHON_VERSION}-slim"
CURRENT_ETCD_VERSION = ETCD_RELEASES["3.6"]  # the line that the nodes' own Kubernetes uses


class Images:
    """Each method returns the name of an image that the engine then has."""

    def __init__(self, client: docker.DockerClient, run_name: str) -> None:
        self._client = client
        self._run_name = run_name
        self._pull_error = ""
        self.scratch_labels = {cleanup.LABEL: run_name}  # for containers that a build makes

    def scratch_folder(self) -> tempfile.TemporaryDirectory[str]:
        """The reaper removes it if this process can't."""
        return tempfile.TemporaryDirectory(dir=cache.root(), prefix=f"{self._run_name}-")

    def node(self) -> str:
        return self._stock_or_built(STOCK_NODE, _built_node_tag(), node_image.node_image)

    def present_node(self) -> str | None:
        """Without pulling or building one."""
        return next(filter(self.has, (STOCK_NODE, _built_node_tag())), None)

    def python(self) -> str:
        tag = f"etcd-stress/python:{_recipe_digest()}"
        return self._stock_or_built(STOCK_PYTHON, tag, slim.python_image)

    def etcd(self, stock: str, version: str) -> str:
        """A built image has a name of its own here, so that it is never taken for `stock`."""
        return self._stock_or_built(
            stock,
            _built_etcd_tag(version),
            lambda tag, work: etcd_tools.etcd_with_tools(tag, work, version),
            needs_debian=False,
        )

    def default_etcd_version(self, stock_for: Callable[[str], str]) -> str:
        """A current release if its image is here or can be pulled, or else Debian's."""
        current = stock_for(CURRENT_ETCD_VERSION)
        # That stand-in shows that nothing can be pulled, and a try can take long to fail.
        offline = self.has(_built_etcd_tag(slim.DEBIAN_ETCD_VERSION))
        if self.has(current) or (not offline and self._pull(current)):
            return CURRENT_ETCD_VERSION
        return slim.DEBIAN_ETCD_VERSION

    def beside_default_etcd(self, stock_for: Callable[[str], str], default: str) -> list[str]:
        """Debian's release, if it can be had: examples and scenarios name it without asking."""
        older = stock_for(slim.DEBIAN_ETCD_VERSION)
        is_wanted = older != stock_for(default)
        return [older] if is_wanted and (self.has(older) or self._pull(older)) else []

    def named(self, name: str) -> str:
        if not (self.has(name) or self._pull(name)):
            raise StressError(
                f"the image {name} is not here and cannot be pulled ({self._pull_error}). "
                "Check its name, or build or load it into Docker first."
            )
        return name

    def operator(self, name: str) -> str:
        """A bare name would be looked for among Docker's official images, where no operator is."""
        if "/" not in name and not self.has(name):
            raise StressError(
                f"the image {name} is not here, and names no registry to pull it from. "
                "Check its name, or build or load it into Docker first."
            )
        return self.named(name)

    def tagged(self, name: str) -> str:
        """`docker save` drops a name that has a digest, so give such an image a tag."""
        if "@" not in self.named(name):
            return name
        repository, tag = "etcd-stress/pinned", cache.digest(name)
        self._client.images.get(name).tag(repository, tag)
        return f"{repository}:{tag}"

    def has(self, name: str) -> bool:
        try:
            self._client.images.get(name)
        except docker.errors.APIError:  # missing, or no name of an image at all
            return False
        return True

    def is_built_node(self, name: str) -> bool:
        return node_image.BUILT_LABEL in self._client.images.get(name).labels

    def _stock_or_built(
        self, stock: str, tag: str, build: Callable[[str, Path], Image], needs_debian: bool = True
    ) -> str:
        with cache.lock(tag):
            if self.has(stock):
                return stock
            if self.has(tag):
                return tag
            if self._pull(stock):
                return stock
            if needs_debian and not debian.is_root_on_debian():
                raise StressError(
                    f"the image {stock} is not here and cannot be pulled ({self._pull_error}). "
                    "Load it into Docker, or run as root on Debian 12 or 13, where a stand-in is "
                    "built from packages."
                )
            with (
                progress.step(f"building {tag}, since no image can be pulled"),
                self.scratch_folder() as work,
            ):
                archive = write_archive(Path(work, "image.tar"), [build(tag, Path(work))])
                with archive.open("rb") as stream:
                    self._client.images.load(stream)
            return tag

    def _pull(self, name: str) -> bool:
        with progress.step(f"trying to pull {name.partition('@')[0]}"):
            try:
                # `images.pull` drops what goes wrong once the download has begun.
                lines = list(self._client.api.pull(name, stream=True, decode=True))
            except docker.errors.APIError as error:
                self._pull_error = str(error.explanation)
                return False
        errors = [str(line["error"]) for line in lines if "error" in line]
        self._pull_error = "; ".join(errors) or "the download ended early"
        return not errors and self.has(name)


def _built_etcd_tag(version: str) -> str:
    return f"etcd-stress/etcd:{version}-{_recipe_digest(Path(etcd_tools.__file__))}"


def _built_node_tag() -> str:
    recipe = [Path(node_image.__file__), *sorted(node_image.FILES.iterdir())]
    return f"etcd-stress/node:{node_image.VERSION}-{_recipe_digest(*recipe)}"


def _recipe_digest(*files: Path) -> str:
    common = (Path(slim.__file__), Path(__file__).with_name("archive.py"))
    return cache.digest(debian.SUITE, [file.read_bytes() for file in (*common, *files)])
