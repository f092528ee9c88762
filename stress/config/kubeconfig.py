"""One context of a user's kubeconfig. No message here quotes a credential."""

import base64
import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stress.config import userfile
from stress.config.userfile import Document, Location, suggest
from stress.errors import StressError

_FILES = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_TEXTS = ("server", "proxy-url", "tls-server-name", "token", "username", "password")
_USE_A_PLUGIN = "is not supported; use a token, a client certificate or an `exec` plugin"
# The library would ignore these or, for a provider, spend a refresh token that it can't save.
_UNSUPPORTED = ("auth-provider", "as", "as-groups", "as-uid", "as-user-extra")


@dataclass(frozen=True)
class Kubeconfig:
    path: Path
    context: str
    cluster: dict[str, Any] = field(repr=False)
    user: dict[str, Any] = field(repr=False)

    def write_copy(self, file: Path) -> None:
        """Write it into a private folder, where a later `use-context` can't turn the run.

        Keys become files beside it, or the library would leave them in /tmp when it is killed.
        """

        def with_files(entry: dict[str, Any]) -> dict[str, Any]:
            entry = dict(entry)
            for key in _FILES:
                if data := entry.pop(f"{key}-data", None):
                    file.with_name(key).write_bytes(base64.b64decode(data))
                    entry[key] = str(file.with_name(key))
            return entry

        copy = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "run",
            "contexts": [{"name": "run", "context": {"cluster": "run", "user": "run"}}],
            "clusters": [{"name": "run", "cluster": with_files(self.cluster)}],
            "users": [{"name": "run", "user": with_files(self.user)}],
        }
        file.write_text(json.dumps(copy, ensure_ascii=False), encoding="utf-8")


def load_kubeconfig(path: Path, context: str | None) -> Kubeconfig:
    if path.is_file() and path.stat().st_size > userfile.MAX_BYTES:
        raise StressError(
            f"{path} is over the limit of {userfile.MAX_BYTES // 1024} KiB. If it is a kubeconfig, "
            "save one context with `kubectl config view --minify --flatten`."
        )
    document = userfile.load(path)
    contexts = _named(document, "context")
    if not contexts:
        raise StressError(f"{path} has no `contexts`: is it a kubeconfig?")
    context = context or _text(document, ("current-context",))
    if context not in contexts:
        problem = f"no context `{context}`" if context else "no `current-context`"
        raise StressError(
            f"{path} has {problem}; for --stress-context, {suggest(context, contexts)}"
        )
    cluster_at = _referred(document, contexts[context], "cluster")
    cluster = _entry(document, cluster_at)
    if not cluster.get("server", "").startswith(("https://", "http://")):
        raise document.error((*cluster_at, "server"), "write an address like https://HOST:6443")
    if not cluster.get("proxy-url", "http://").startswith(("http://", "https://")):
        raise document.error((*cluster_at, "proxy-url"), "only an HTTP proxy is supported")
    has_user = _text(document, (*contexts[context], "user"))
    user = _entry(document, _referred(document, contexts[context], "user")) if has_user else {}
    return Kubeconfig(path, context, cluster, user)


def _text(document: Document, at: Location) -> str:
    """As it was typed, so that a name of digits stays one."""
    return "" if _value(document, at) is None else document.texts.get(at, "").strip()


def _value(document: Document, at: Location) -> Any:
    value: Any = document.data
    for step in at:
        if isinstance(step, int):
            value = value[step]
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


def _named(document: Document, what: str) -> dict[str, Location]:
    """Where each of the file's contexts, clusters or users is, by its name."""
    items = document.data.get(f"{what}s") or []
    if not isinstance(items, list):
        raise document.error((f"{what}s",), "expected a list")
    found: dict[str, Location] = {}
    for index in range(len(items)):
        at = (f"{what}s", index)
        name = _text(document, (*at, "name"))
        if not name or name in found:
            raise document.error(at, "give it a `name` of its own")
        found[name] = (*at, what)
    return found


def _referred(document: Document, context_at: Location, what: str) -> Location:
    known, name = _named(document, what), _text(document, (*context_at, what))
    if name not in known:
        raise document.error((*context_at, what), f"`{name}` is not under `{what}s`; add it there")
    return known[name]


def _entry(document: Document, at: Location) -> dict[str, Any]:
    """A cluster or a user, which then means the same from any folder."""
    given = _value(document, at) or {}
    if not isinstance(given, dict):
        raise document.error(at, "expected `key: value` lines")
    entry = {key: value for key, value in given.items() if value not in (None, "")}
    for key in entry:
        where, text = (*at, key), _text(document, (*at, key))
        if key in _UNSUPPORTED:
            raise document.error(where, _USE_A_PLUGIN)
        if key in _TEXTS:
            entry[key] = text
        elif key in _FILES:
            entry[key] = str(document.path.parent / text)
            if f"{key}-data" not in entry and not Path(entry[key]).is_file():
                raise document.error(where, "names no file; paths are relative to this one")
        elif key.removesuffix("-data") in _FILES:
            entry[key] = "".join(text.split())
            try:
                base64.b64decode(entry[key], validate=True)
            except ValueError:
                fix = "is not base64; `kubectl config view` leaves it out without --raw"
                raise document.error(where, fix) from None
        elif key == "exec":
            entry[key] = _plugin(document, where)
    return entry


def _plugin(document: Document, at: Location) -> dict[str, Any]:
    command = _text(document, (*at, "command"))
    if not command or not _text(document, (*at, "apiVersion")):
        raise document.error(at, "give it a `command` and an `apiVersion`")
    found = shutil.which(document.path.parent / command if "/" in command else command)
    if not found:
        raise document.error((*at, "command"), f"`{command}` is not installed, or not on the PATH")
    return {**_value(document, at), "command": str(Path(found).absolute())}
