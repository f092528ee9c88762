"""What a request asks of the API server, and who asks it."""

import base64
import json
from collections.abc import Mapping
from functools import lru_cache

from stress.observer.protocol import Call
from stress.record.events import WRITE_VERBS

_VERBS = {"POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
# These are subresources of a namespace, and no kinds inside it.
_OF_A_NAMESPACE = ("status", "finalize")
_CONNECTIONS = ("/exec", "/attach", "/portforward", "/proxy")


def parse_call(method: str, path: str, query: Mapping[str, str], by: str) -> Call:
    """As the API server's own RequestInfo reads it. Discovery is a `get` of no kind."""
    parts = path.strip("/").split("/")
    parts = parts[{"api": 2, "apis": 3}.get(parts[0], len(parts)) :]
    if watches_by_path := parts[:1] == ["watch"]:  # the older form
        parts = parts[1:]
    namespace = parts[1] if len(parts) > 1 and parts[0] == "namespaces" else ""
    if namespace and len(parts) > 2 and parts[2] not in _OF_A_NAMESPACE:
        parts = parts[2:]
    name = parts[1] if len(parts) > 1 else ""
    kind = "/".join([*parts[:1], *parts[2:3]])
    verb = _VERBS.get(method, "get")
    if verb == "get" and kind and watches_by_path:
        verb = "watch"
    elif verb == "get" and kind and not name:
        verb = "list" if query.get("watch", "false").lower() in ("false", "0") else "watch"
    elif verb == "delete" and not name:
        verb = "deletecollection"
    # These write nothing, whatever their method.
    if kind.endswith(_CONNECTIONS):
        verb = "connect"
    elif verb in WRITE_VERBS and query.get("dryRun"):
        verb = "dry-run"
    return Call(verb=verb, kind=kind, name=name, namespace=namespace, by=by)


@lru_cache(maxsize=64)
def bearer_of(authorization: str) -> tuple[str, str]:
    """The account and the pod that a token names. It is the API server that checks the token."""
    try:
        payload = authorization.split(".")[1]
        claims = json.loads(base64.urlsafe_b64decode(payload + "=="))
        pod = claims.get("kubernetes.io", {}).get("pod", {}).get("name", "")
        return str(claims["sub"]), str(pod)
    except (LookupError, ValueError, TypeError, AttributeError, RecursionError):
        return "", ""
