"""Files that live at the top of the repository, and in a folder of their own in the wheel."""

from pathlib import Path

_ROOT = Path(__file__).resolve().parent.parent


def path(name: str) -> Path:
    """Find `kind-config.yaml`, `tiers` or `charts`."""
    # In site-packages, a `tiers` or `charts` beside this package would be somebody else's.
    in_checkout = (_ROOT / "pyproject.toml").is_file() and (_ROOT / "kind-config.yaml").is_file()
    return _ROOT / name if in_checkout else _ROOT / "etcd_stress_shipped" / name
