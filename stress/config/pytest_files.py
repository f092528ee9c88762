"""pytest's config files, for the commands that are not pytest and must agree with it."""

from pathlib import Path
from typing import Any

from iniconfig import IniConfig, ParseError

from stress.config.options import OPTIONS
from stress.config.userfile import load_toml, read_text, suggest
from stress.errors import StressError

# In pytest's order. The first four count even when they are empty.
_OWN_NAMES = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini")
_NAMES = (*_OWN_NAMES, "pyproject.toml", "tox.ini", "setup.cfg")


def find(folder: Path) -> Path | None:
    """The file that pytest reads when it is started in `folder` with no path."""
    files = _in_and_above(folder)
    chosen = (file for file in files if file.name in _OWN_NAMES or _section(file) is not None)
    return next(chosen, None) or _pyproject(files)


def read_options(file: Path) -> dict[str, Any]:
    if file.suffix == ".toml" and "etcd-stress" in _table(load_toml(file), "tool"):
        raise StressError(
            f"{file}: [tool.etcd-stress] is not read; put options like `stress_cpus` "
            "under [tool.pytest.ini_options]"
        )
    values = _section(file) or {}
    known = [option.key for option in OPTIONS]
    for key in values:
        if key.lower().startswith(("stress_", "stress-")) and key not in known:
            raise StressError(f"{file}: `{key}` is not an option; {suggest(key, known)}")
    return {key: values[key] for key in known if key in values}


def refuse_overlooked_target(folder: Path, used: Path | None) -> None:
    """pytest reads one file only. A target in another must not give way to the default unseen."""
    files, nearest = _in_and_above(folder), find(folder)
    for file in files:
        is_near = file == _pyproject(files) or (nearest and file.parent == nearest.parent)
        if is_near and file != used and "stress_target" in (_section(file) or {}):
            raise StressError(
                f"stress_target in {file} has no effect, because pytest reads "
                f"{used or 'no config file'} for this run. Move it, or type --stress-target."
            )


def refuse_unreadable(folder: Path) -> None:
    """pytest reads its file before any plugin can, with no limit and no word of the cause."""
    file = find(folder)
    if file and file.suffix == ".toml" and file.read_text("utf-8", "replace") != read_text(file):
        raise StressError(f"pytest cannot read {file}: save it as UTF-8 with no byte-order mark")


def _in_and_above(folder: Path) -> list[Path]:
    files = (each / name for each in (folder, *folder.parents) for name in _NAMES)
    return list(filter(Path.is_file, files))


def _pyproject(files: list[Path]) -> Path | None:
    return next((file for file in files if file.name == "pyproject.toml"), None)


def _section(file: Path) -> dict[str, Any] | None:
    """pytest's part of a file, if it has one."""
    if file.suffix == ".toml":
        document = load_toml(file)
        native = _table(_table(document, "tool"), "pytest")
        if file.name != "pyproject.toml":
            native = native | _table(document, "pytest")
        return (native | _table(native, "ini_options")) or None
    try:
        sections = IniConfig(file, read_text(file)).sections
    except ParseError as error:
        raise StressError(f"pytest cannot read {error}") from None
    name = "tool:pytest" if file.suffix == ".cfg" else "pytest"
    return dict(sections[name]) if name in sections else None


def _table(parent: dict[str, Any], key: str) -> dict[str, Any]:
    table = parent.get(key)
    return table if isinstance(table, dict) else {}
