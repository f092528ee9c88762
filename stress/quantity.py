"""Numbers as users write them."""

import re
from decimal import ROUND_CEILING, Decimal

_CPU = re.compile(r"\+?(\d{1,9}(?:\.\d{0,9})?|\.\d{1,9})(m?)", re.ASCII)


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
