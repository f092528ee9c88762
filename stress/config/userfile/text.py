"""A file's text, however it was saved, and the marks that pasting leaves in it."""

import io
import json
from pathlib import Path

from stress.errors import StressError

MAX_BYTES = 256 * 1024

_FIXES_BY_SIGN = {
    "```": "remove the Markdown fence",
    "\xa0": "replace the no-break space with a plain one",
    "\N{LEFT DOUBLE QUOTATION MARK}": "use straight quotes",
}


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    """Decode UTF-8, UTF-16 or UTF-32, with any line ending."""
    try:
        with path.open("rb") as file:
            raw = file.read(max_bytes + 1)
    except OSError as error:
        raise StressError(f"cannot read {path}: {error.strerror}") from None
    if len(raw) > max_bytes:
        raise StressError(
            f"{path} is over the limit of {max_bytes // 1024:,} KiB: is it the right file?"
        )
    try:
        return io.StringIO(raw.decode(json.detect_encoding(raw)), newline=None).read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise StressError(f"{path}, line {line}: not valid text; save the file as UTF-8") from None


def fix_for_pasted(line: str) -> str | None:
    return next((fix for sign, fix in _FIXES_BY_SIGN.items() if sign in line), None)
