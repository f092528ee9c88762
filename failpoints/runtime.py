"""The process's own sites, and their start from the environment."""

import os
import threading

from failpoints.arming import Arming
from failpoints.errors import FailpointError
from failpoints.registry import Registry
from failpoints.server import Server
from failpoints.settings import parse_settings
from failpoints.site import Site

_registry = Registry()
_start_lock = threading.Lock()
_started = False


def declare(name: str) -> Site:
    """Make a site. Call it once for each name, usually at import."""
    return _registry.declare(name)


def start() -> None:
    """Apply GOFAIL_FAILPOINTS, and listen on GOFAIL_HTTP if it is set.

    Sites may be declared before or after. Once it has succeeded, further calls do nothing.
    """
    global _started
    with _start_lock:
        if _started:
            return
        armings = _armings_from_environment()
        server = _server_from_environment()
        _registry.preset(armings)
        if server:
            server.serve_in_background()
        _started = True


def _armings_from_environment() -> dict[str, Arming]:
    try:
        terms_by_name = parse_settings(os.environ.get("GOFAIL_FAILPOINTS", ""))
        return {name: Arming(terms) for name, terms in terms_by_name.items()}
    except FailpointError as error:
        raise FailpointError(f"GOFAIL_FAILPOINTS: {error}") from error


def _server_from_environment() -> Server | None:
    address = os.environ.get("GOFAIL_HTTP")
    try:
        return Server(_registry, address) if address else None
    except FailpointError as error:
        raise FailpointError(f"GOFAIL_HTTP: {error}") from error
