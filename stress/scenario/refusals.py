"""Edits that a careful operator refuses, by the role of the condition with which it says so."""

from typing import Any, NamedTuple

from stress.targets.target import ConditionRole

FROM_VERSION = "v3.5.16"


class Edit(NamedTuple):
    field: str  # under `resource.paths`
    refused: Any
    original: Any


UNSUPPORTED_EDITS: dict[ConditionRole, Edit] = {
    "unsupported_tls": Edit("tls", {"provider": "auto"}, None),
    "timers_in_options": Edit("options", ["--election-timeout=700"], None),
    "unsafe_upgrade": Edit("version", "v3.6.5", FROM_VERSION),
    "skipped_minor": Edit("version", "v3.7.0", FROM_VERSION),
    "downgrade": Edit("version", "v3.4.37", FROM_VERSION),
}
