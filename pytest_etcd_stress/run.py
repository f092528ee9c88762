"""What `etcd-stress run` adds to pytest: the shipped scenarios, as if they were in `./tiers`.

pytest finds its root and its config file from the user's own arguments, as it always does.
"""

import os
import sys
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path

import pytest

from pytest_etcd_stress import fixture, harness

harness.load()

from stress import shipped  # noqa: E402
from stress.config import pytest_files  # noqa: E402

_TIERS = shipped.path("tiers")
_TEST_FILES = pytest.StashKey[set[str]]()


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Left alone, pytest would load the conftest.py of tests that are not going to run."""
    known = early_config.known_args_namespace
    known.file_or_dir = _to_collect(early_config, known.file_or_dir)
    if (own := early_config.rootpath / "conftest.py").is_file():
        known.file_or_dir.append(str(own))


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    """Tests from outside any project are run with the configuration of the current folder."""
    if config.inipath is None and (file := pytest_files.find(config.invocation_params.dir)):
        return pytest.main([f"--config-file={file}", *config.invocation_params.args])
    return None


def pytest_configure(config: pytest.Config) -> None:
    config.args = _to_collect(config, config.option.file_or_dir)
    for name in ("ignore", "ignore_glob"):
        given = getattr(config.option, name) or []
        setattr(config.option, name, [*given, *(str(_TIERS.parent / each) for each in given)])


def pytest_sessionstart(session: pytest.Session) -> None:
    # This shortcut of `--lf` looks for an id's file under the root, and skips those elsewhere.
    plugins = session.config.pluginmanager
    if not _TIERS.is_relative_to(session.config.rootpath / "tiers") and (
        shortcut := plugins.get_plugin("lfplugin-collwrapper")
    ):
        plugins.unregister(shortcut)


class ShippedModule(pytest.Module):
    def collect(self) -> Iterable[pytest.Item | pytest.Collector]:
        self.obj.etcd_fixture = fixture.etcd_fixture  # whatever `etcd` means in the project
        return super().collect()

    def funcnamefilter(self, name: str) -> bool:
        return name.startswith("test_")  # whatever the project's `python_functions`


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(
    file_path: Path, parent: pytest.Collector
) -> Generator[None, list[pytest.Collector], list[pytest.Collector]]:
    """The project's `python_files` is for its own tests, and must not hide the shipped ones."""
    found = yield
    is_shipped = file_path.is_relative_to(_TIERS) and file_path.match("test_*.py")
    if is_shipped and not any(isinstance(each, ShippedModule) for each in found):
        return [*found, *filter(None, [pytest_pycollect_makemodule(file_path, parent)])]
    return found


def pytest_pycollect_makemodule(
    module_path: Path, parent: pytest.Collector
) -> pytest.Module | None:
    """Baselines are compared by id, so a shipped scenario's is the same wherever it lies."""
    root = parent.config.rootpath
    kind: type[pytest.Module] = pytest.Module
    if module_path.is_relative_to(_TIERS):
        kind, root = ShippedModule, _TIERS.parent
    elif module_path.is_relative_to(root):
        return None
    # Outside its root, pytest would leave the file's name out of the id.
    return kind.from_parent(parent, path=module_path, nodeid=os.path.relpath(module_path, root))


def pytest_collectstart(collector: pytest.Collector) -> None:
    """Lets two folders each have a `test_x.py`, which pytest's default way of importing refuses."""
    if isinstance(collector, pytest.Module):
        seen = collector.config.stash.setdefault(_TEST_FILES, set())
        name = collector.path.stem
        if getattr(sys.modules.get(name), "__file__", None) in seen - {str(collector.path)}:
            del sys.modules[name]
        seen.add(str(collector.path))


def _to_collect(config: pytest.Config, paths: list[str]) -> list[str]:
    """A path in `addopts` is meant for the project's own tests."""
    words = set(_with_files_read(config.invocation_params.args))
    typed = [path for path in paths if path in words]
    return [_own_or_shipped(config, path) for path in typed] or [str(_TIERS)]


def _with_files_read(words: Iterable[str]) -> Iterator[str]:
    """pytest takes each line of `@FILE` for an argument."""
    for word in words:
        if word.startswith("@") and (file := Path(word[1:])).is_file():
            yield from _with_files_read(os.fsdecode(file.read_bytes()).splitlines())
        else:
            yield word


def _own_or_shipped(config: pytest.Config, argument: str) -> str:
    path, colons, name = argument.partition("::")
    own = config.invocation_params.dir / path
    if not os.path.lexists(own):
        # In a folder below the root, pytest prints the id as ../tiers/test_x.py.
        for relative in (path, os.path.relpath(own, config.rootpath)):
            file = Path(os.path.normpath(_TIERS.parent / relative))
            if file.is_relative_to(_TIERS) and os.path.lexists(file):
                return f"{file}{colons}{name}"
    return argument
