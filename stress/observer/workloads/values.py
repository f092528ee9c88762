"""Values of any size, and what stands for them in the record."""

import zlib

LONGEST_KEPT_WHOLE = 16


def padded(serial: str, size: int) -> str:
    return serial.ljust(size, ".")


def digest(value: str) -> str:
    """Its serial number keeps it apart from every other write, and the sum shows damage."""
    if len(value) <= LONGEST_KEPT_WHOLE:
        return value
    return f"{value[:10].rstrip('.')}~{zlib.crc32(value.encode()):08x}"
