"""Which engine a run uses, and what follows from where it runs."""

import hashlib
import json
import platform
import threading
from types import SimpleNamespace

import psutil
import pytest

from stress.cluster import engine, tools
from stress.cluster.offline import private_engine
from stress.errors import StressError
from stress.scenario.host import record_host


@pytest.fixture
def engines(tmp_path, monkeypatch):
    """The contexts `current` and `other`. An address answers while it is in the returned dict."""
    (tmp_path / "config.json").write_text(json.dumps({"currentContext": "current"}))
    for name in ("current", "other"):
        folder = tmp_path / "contexts/meta" / hashlib.sha256(name.encode()).hexdigest()
        folder.mkdir(parents=True)
        endpoints = {"docker": {"Host": f"unix:///{name}"}}
        meta = {"Name": name, "Metadata": {}, "Endpoints": endpoints}
        (folder / "meta.json").write_text(json.dumps(meta))
    answering = {f"unix:///{name}": {} for name in ("current", "other", "host")}

    def from_env(environment, **_):
        if (facts := answering.get(environment["DOCKER_HOST"])) is None:
            raise ConnectionRefusedError
        return SimpleNamespace(ping=lambda: True, info=lambda: facts, version=lambda: facts)

    monkeypatch.setattr("docker.from_env", from_env)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.delenv("DOCKER_HOST")
    monkeypatch.delenv("DOCKER_CONTEXT", raising=False)
    return answering


@pytest.mark.parametrize(
    ("variables", "address"),
    [
        ({}, "unix:///current"),
        ({"DOCKER_CONTEXT": ""}, "unix:///current"),
        ({"DOCKER_CONTEXT": "other"}, "unix:///other"),
        ({"DOCKER_CONTEXT": "other", "DOCKER_HOST": "unix:///host"}, "unix:///host"),
    ],
)
def test_the_engine_is_the_one_that_docker_would_use(engines, monkeypatch, variables, address):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert engine.users_engine().address == address


def test_an_unknown_context_is_refused_and_no_other_engine_is_taken(engines, monkeypatch):
    monkeypatch.setenv("DOCKER_CONTEXT", "typo")
    with pytest.raises(StressError, match="no Docker context at DOCKER_CONTEXT=typo"):
        engine.connect()


def test_the_private_engine_stands_in_for_a_named_one_only_aloud(engines, monkeypatch, capsys):
    engines.clear()
    monkeypatch.setattr(private_engine, "is_unpacked", lambda: True)
    monkeypatch.setattr(private_engine, "start", lambda: None)
    assert engine.connect().private
    assert not capsys.readouterr().err
    monkeypatch.setenv("DOCKER_CONTEXT", "other")
    assert engine.connect().private
    assert "answers at DOCKER_CONTEXT=other, so the private one" in capsys.readouterr().err


def test_images_are_for_the_engines_architecture_and_else_for_this_machines(engines, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    engines["unix:///current"]["Arch"] = "arm64"
    assert tools.architecture() == "arm64"
    engines.clear()
    assert tools.architecture() == "amd64"


@pytest.mark.parametrize(
    ("private", "kernel", "counted"),
    [(True, None, True), (False, platform.release(), True), (False, "6.10-linuxkit", False)],
    ids=["private", "local", "virtual machine"],
)
def test_the_hosts_cores_are_recorded_only_if_the_nodes_use_them(engines, private, kernel, counted):
    engines["unix:///host"]["KernelVersion"] = kernel
    stop, marked = threading.Event(), []
    link = SimpleNamespace(mark=lambda event: (marked.append(event), stop.set()))
    record_host(link, stop, engine.Engine("unix:///host", private))
    assert [event.cores for event in marked] == [psutil.cpu_count() if counted else None]
