"""The release of the operator that `--stress-upgrade-from` names."""

import shutil
import tarfile
from pathlib import Path

import stress
from stress.clients.kube import Object
from stress.cluster import manifests, programs
from stress.cluster.images.python_apps import PythonApps
from stress.cluster.images.source import Images
from stress.config.settings import GIT_PREFIX, Settings
from stress.errors import StressError

_CHART = "charts/etcd-operator"


def render(settings: Settings, images: Images, apps: PythonApps) -> list[Object]:
    """What installs it. Nothing, if none is named."""
    if not (release := settings.upgrade_from):
        return []
    with images.scratch_folder() as work:
        chart = settings.upgrade_from_manifests
        if release.startswith(GIT_PREFIX):
            _check_out(release.removeprefix(GIT_PREFIX), Path(work))
            image, chart = apps.operator(Path(work)), chart or Path(work, _CHART)
        else:
            image = images.operator(release)
        target = settings.target.with_image(image)
        objects = manifests.render(target.with_manifests(chart) if chart else target)
    deployment = manifests.operator_deployment(objects, target)
    manifests.operator_container(deployment, target)["image"] = image
    return objects


def _check_out(commit: str, folder: Path) -> None:
    checkout, archive = Path(stress.__file__).parents[1], folder / "source.tar"
    if not (shutil.which("git") and (checkout / ".git").exists()):
        raise StressError(
            f"--stress-upgrade-from={GIT_PREFIX}{commit} needs git, and etcd-stress to run from a "
            "clone. Name an image instead."
        )
    wanted = ("stress", "failpoints", _CHART)
    programs.run("git", "-C", checkout, "archive", f"--output={archive}", commit, "--", *wanted)
    with tarfile.open(archive) as files:
        files.extractall(folder, filter="data")
