import pytest

from tests.harness.project import Project, install


@pytest.fixture(autouse=True)
def cache_root(tmp_path, monkeypatch):
    """No test here may reach the user's cache, Docker engine or kept clusters."""
    monkeypatch.setenv("ETCD_STRESS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-engine.sock")
    monkeypatch.delenv("ETCD_STRESS_CLUSTER", raising=False)
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return install(tmp_path_factory.mktemp("site"))


@pytest.fixture
def project(tmp_path, site):
    return Project(tmp_path / "project", site)
