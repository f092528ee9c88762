"""Site names, and the `a=terms;b=terms` lists of GOFAIL_FAILPOINTS and `PUT /failpoints`."""

import re
from collections.abc import Mapping

from failpoints.errors import FailpointError
from failpoints.terms import parse_terms

MAX_NAME_LENGTH = 128
BATCH_NAME = "failpoints"

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]*")


def check_name(name: str) -> str:
    """`name`, if it is safe both in a URL path and in a list."""
    if len(name) > MAX_NAME_LENGTH or not _NAME.fullmatch(name):
        raise FailpointError(
            f"bad failpoint name {name!r}: use up to {MAX_NAME_LENGTH} letters, digits, "
            "'_', '.' and '-', starting with a letter or '_'"
        )
    if name.lower() == BATCH_NAME:
        raise FailpointError(f"the name {name!r} is reserved for arming several sites at once")
    return name


def environment(terms_by_name: Mapping[str, str]) -> str:
    """The value of GOFAIL_FAILPOINTS that arms these sites when a process starts."""
    for name, terms in terms_by_name.items():
        check_name(name)
        parse_terms(terms)  # gofail would start all the same, with the site left off
        if ";" in terms or "=" in terms:
            raise FailpointError(f"terms in a list cannot hold ';' or '=': {terms!r}")
    return ";".join(f"{name}={terms}" for name, terms in terms_by_name.items())


def parse_settings(text: str) -> dict[str, str]:
    """The inverse of `environment`. The last entry for a name wins."""
    terms_by_name = {}
    for entry in filter(None, text.split(";")):
        if entry.count("=") != 1:
            raise FailpointError(f"expected name=terms, not {entry!r}")
        name, terms = entry.split("=")
        terms_by_name[check_name(name)] = terms
    return terms_by_name
