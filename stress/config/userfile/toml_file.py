"""TOML to plain values."""

import re
import tomllib
from pathlib import Path
from typing import Any

from stress.config.userfile.text import fix_for_pasted, read_text
from stress.errors import StressError


def load_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        at = re.search(r"at line (\d+)", str(error))
        fix = fix_for_pasted(text.split("\n")[int(at[1]) - 1]) if at else None
        problem = f"{error}; {fix}" if fix else error
        raise StressError(f"{path} is not valid TOML: {problem}") from None
    except RecursionError:
        raise StressError(f"{path} is nested too deeply") from None
