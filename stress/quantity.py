"""Numbers as users write them."""

import re
from decimal import ROUND_CEILING, Decimal

_CPU = re.compile(r"\+?(\d{1,9}(?:\.\d{0,9})?|\.\d{1,9})(m?)", re.ASCII)
_SIZE = re.compile(r"(?P<number>[0-9]{1,12}(\.[0-9]{1,9})?) ?((?P<unit>[kmg])(?P<binary>i)?)?b?")


def millicores(text: str) -> int:
    """Read `50m` or `0.05` as 50. Like Kubernetes, round a finer value up."""
    match = _CPU.fullmatch(text.strip())
    if not match:
        raise ValueError(f"{text!r} is not a CPU quantity: write it like 50m or 0.05")
    value = Decimal(match[1]) * (1 if match[2] else 1000)
    return int(value.to_integral_value(ROUND_CEILING))


def whole_number(text: str, least: int = 1, most: int | None = None) -> int:
    # A seed travels to the observer as JSON, and 63 bits fit every reader of it.
    if not re.fullmatch("[0-9]{1,19}", text) or not least <= int(text) <= (most or 2**63 - 1):
        bounds = f" from {least} to {most}" if most else f", {least} or more and below 2^63"
        raise ValueError(f"write a whole number{bounds}")
    return int(text)


def size_in_bytes(text: str | int) -> int:
    """Read `1GiB`, `1Gi`, `500 MB` or a plain number."""
    match = _SIZE.fullmatch(str(text).strip().lower())
    if not match:
        raise ValueError(f"{text!r} is not a size: write it like 64MiB or 1GiB")
    base = 1024 if match["binary"] else 1000
    return int(Decimal(match["number"]) * base ** " kmg".index(match["unit"] or " "))
