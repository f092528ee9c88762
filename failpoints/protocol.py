"""gofail's requests and replies, apart from how they travel."""

from collections.abc import Mapping
from http import HTTPStatus

from failpoints.arming import Arming
from failpoints.errors import FailpointError
from failpoints.registry import Registry
from failpoints.settings import BATCH_NAME, parse_settings

Reply = tuple[int, str]

METHODS = ("GET", "PUT", "DELETE")


def answer(registry: Registry, method: str, path: str, body: str) -> Reply:
    if method not in METHODS:
        return HTTPStatus.METHOD_NOT_ALLOWED, f"use one of {', '.join(METHODS)}\n"
    name = path.removeprefix("/")
    try:
        if method == "GET":
            return _read(registry, name) if name else _list(registry)
        if method == "DELETE":
            return _disarm(registry, name)
        return _arm(registry, parse_settings(body) if name.lower() == BATCH_NAME else {name: body})
    except FailpointError as error:
        return HTTPStatus.NOT_FOUND if method == "GET" else HTTPStatus.BAD_REQUEST, f"{error}\n"


def _list(registry: Registry) -> Reply:
    armings = {site.name: site.arming for site in registry.sites()}
    lines = [f"{name}={arming.terms if arming else ''}" for name, arming in armings.items()]
    return HTTPStatus.OK, "\n".join(lines) + "\n"


def _read(registry: Registry, resource: str) -> Reply:
    name = resource.removesuffix("/count")
    wants_count = name != resource
    arming = registry.find(name).arming
    if arming is None:
        status = HTTPStatus.INTERNAL_SERVER_ERROR if wants_count else HTTPStatus.NOT_FOUND
        return status, f"failpoint {name!r} is not armed\n"
    return HTTPStatus.OK, str(arming.count) if wants_count else f"{arming.terms}\n"


def _arm(registry: Registry, terms_by_name: Mapping[str, str]) -> Reply:
    # Everything is checked first, so that a refused batch arms nothing.
    changes = [(registry.find(name), Arming(terms)) for name, terms in terms_by_name.items()]
    for site, arming in changes:
        site.arming = arming
    return HTTPStatus.NO_CONTENT, ""


def _disarm(registry: Registry, name: str) -> Reply:
    site = registry.find(name)
    if site.arming is None:
        raise FailpointError(f"failpoint {name!r} is not armed")
    site.arming = None
    return HTTPStatus.NO_CONTENT, ""
