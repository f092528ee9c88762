from pathlib import Path

from stress import shipped


def test_a_checkout_uses_its_own_files():
    assert shipped.path("kind-config.yaml") == Path(__file__).parents[2] / "kind-config.yaml"


def test_an_installed_package_ignores_a_neighbour_of_the_same_name(tmp_path, monkeypatch):
    (tmp_path / "charts").mkdir()
    monkeypatch.setattr(shipped, "_ROOT", tmp_path)
    assert shipped.path("charts") == tmp_path / "etcd_stress_shipped" / "charts"
