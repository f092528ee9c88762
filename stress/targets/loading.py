"""Find a target by its built-in name or its path."""

from pathlib import Path

from stress.config import userfile
from stress.errors import StressError
from stress.targets.target import Target

_BUILTIN = Path(__file__).parent / "builtin"


def builtin_names() -> list[str]:
    return sorted(path.stem for path in _BUILTIN.glob("*.yaml"))


def is_builtin(name: str) -> bool:
    return name.lower() in builtin_names()


def load_target(name_or_path: str | Path) -> Target:
    path = Path(name_or_path)
    if isinstance(name_or_path, str) and is_builtin(name_or_path):
        path = _BUILTIN / f"{name_or_path.lower()}.yaml"
    elif not path.suffix and not path.exists():
        fix = userfile.suggest(path.name, builtin_names())
        raise StressError(f"`{name_or_path}` is neither a built-in target nor a file; {fix}")
    return userfile.load(path).parse(Target, any_case=True)
