"""What the maintainer of the Ensemble operator would have: its image, and its repository."""

import shutil
from pathlib import Path

import docker

from stress.cluster import programs
from stress.cluster.images.python_apps import OPERATOR_USER, PythonApps
from stress.cluster.images.source import Images
from stress.cluster.kind import lifecycle

HERE = Path(__file__).parent


def build_image(client: docker.DockerClient) -> str:
    with lifecycle.reaped(name := lifecycle.new_name()):
        apps = PythonApps(client, Images(client, name))
        # The observer's image has the clients, and none of the reference operator.
        sources = {"controller.py": HERE / "controller.py"}
        return apps.extend(apps.observer(), "ensemble", sources, "controller", OPERATOR_USER)


def write_repository(folder: Path) -> None:
    shutil.copy(HERE / "target.yaml", folder)
    manifests = shutil.copytree(HERE / "deploy", folder / "config/default")
    _issue(manifests, "ca", "-addext", "keyUsage=keyCertSign")
    _issue(
        *(manifests, "tls", "-CA", "ca.crt", "-CAkey", "ca.key"),
        *("-addext", "basicConstraints=CA:FALSE", "-addext", "subjectAltName=DNS:*.ensemble.test"),
    )


def _issue(folder: Path, name: str, *options: str) -> None:
    programs.run(
        *("openssl", "req", "-x509", "-days", "2", "-subj", f"/CN=ensemble-{name}", *options),
        *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"),
        *("-keyout", f"{name}.key", "-out", f"{name}.crt"),
        cwd=folder,
    )
