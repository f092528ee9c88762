"""The Docker engine that a run uses: the user's if one answers, else the private one."""

import os
import platform
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import docker

from stress import progress
from stress.cluster.offline import debian, private_engine
from stress.errors import StressError

API_TIMEOUT_S = 600


@dataclass(frozen=True)
class Engine:
    address: str
    private: bool

    @cached_property
    def client(self) -> docker.DockerClient:
        return self.client_with(API_TIMEOUT_S)

    def client_with(self, timeout_s: int, version: str | None = None) -> docker.DockerClient:
        """With no `version`, the engine is asked for its own."""
        environment = {**os.environ, **self.env}
        return docker.from_env(version=version, timeout=timeout_s, environment=environment)

    @cached_property
    def shares_our_kernel(self) -> bool:
        """False for an engine in a virtual machine, such as Docker Desktop's."""
        return self.private or self.client.info().get("KernelVersion") == platform.release()

    @property
    def env(self) -> dict[str, str]:
        """What `docker` and `kind` need to reach this engine."""
        env = {"DOCKER_HOST": self.address, "KIND_EXPERIMENTAL_PROVIDER": "docker"}
        if self.private:
            env["PATH"] = f"{private_engine.bin_folder()}:{os.environ['PATH']}"
            env |= {"DOCKER_CONTEXT": "", "DOCKER_TLS_VERIFY": "", "DOCKER_CERT_PATH": ""}
        return env

    @property
    def command(self) -> list[str]:
        program = str(private_engine.bin_folder() / "docker") if self.private else "docker"
        return [program, "--host", self.address]


def _users_address() -> str | None:
    """In the `docker` command's order: DOCKER_HOST, DOCKER_CONTEXT, then the current context."""
    if address := os.environ.get("DOCKER_HOST"):
        return address.replace("http+unix://", "unix://")
    context = docker.ContextAPI.get_context(os.environ.get("DOCKER_CONTEXT") or None)
    return context.Host.replace("http+unix://", "unix://") if context and context.Host else None


def users_engine() -> Engine | None:
    try:
        if not (address := _users_address()):
            return None
        docker.from_env(timeout=5, environment={**os.environ, "DOCKER_HOST": address}).ping()
    except (docker.errors.DockerException, OSError):
        return None
    return Engine(address, private=False)


def running_engine() -> Engine | None:
    """The engine in use now, without starting one."""
    if engine := users_engine():
        return engine
    return Engine(private_engine.address(), private=True) if private_engine.is_running() else None


def note_in(folder: Path, engine: Engine) -> None:
    if not engine.private:
        (folder / "engine").write_text(engine.address)


def holding(folder: Path) -> Engine | None:
    """The engine of the cluster with this state folder, even if it does not answer just now."""
    if (note := folder / "engine").exists():
        return Engine(note.read_text(), private=False)
    if folder.exists() and private_engine.has_died():
        private_engine.start()  # its containers outlive it, and only it can remove them
    return running_engine()


def connect(*, may_unpack: bool = False) -> Engine:
    """Start the private engine if it is needed. A `Reaper` must be there to stop it."""
    if engine := users_engine():
        if not shutil.which("docker"):
            raise StressError("kind needs the `docker` command. Install it, or mend the PATH.")
        return engine
    variable = next(filter(os.environ.get, ("DOCKER_HOST", "DOCKER_CONTEXT")), None)
    where = f" at {variable}={os.environ[variable]}" if variable else ""
    if variable == "DOCKER_CONTEXT" and not _users_address():
        raise StressError(f"there is no Docker context{where}. `docker context ls` lists them.")
    if not private_engine.is_unpacked():
        if not (may_unpack and debian.is_root_on_debian()):
            raise StressError(f"no Docker engine answers{where}. {how_to_get_one()}")
        private_engine.unpack()
    if where:
        progress.say(f"no Docker engine answers{where}, so the private one is used")
    private_engine.start()
    return Engine(private_engine.address(), private=True)


def how_to_get_one() -> str:
    if debian.is_root_on_debian():
        return "Start Docker, or run `etcd-stress setup` to unpack a private engine."
    return (
        "Install and start Docker Engine or Docker Desktop, and check that `docker info` works "
        "for this user."
    )
