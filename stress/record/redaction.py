"""Keeps credentials out of a run's files and the terminal.

`learn` takes the secret values from objects, and `redact` masks those and whatever looks like a
credential. What is learned holds for the whole process, as its scenarios share an operator's log.
"""

import base64
import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from stress.record.secret_patterns import Span, by_label, by_shape, is_sensitive
from stress.record.secret_values import SecretValues

MASK = "[redacted]"

known = SecretValues()

# The fields of events and of a summary that are words for people. No verdict rests on them.
_PROSE = frozenset(
    {"detail", "why", "trouble", "error"}
    | {"step", "known", "rerun", "command", "warnings", "skipped"}
)
_ACCOUNT = re.compile(r"(?:\A-u|\A--user|_user)\Z", re.IGNORECASE)  # takes `name:password`
_CLUSTER_TOKEN = re.compile("cluster.?token", re.IGNORECASE)  # a name, whatever etcd calls it
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[\w\s+/=]*+-----END CERTIFICATE-----")
_WORD = re.compile("[A-Za-z][a-z]{0,14}")
_SENTENCE = re.compile(": [A-Za-z][a-z]*+[ :]")


def redact(text: str) -> str:
    return _masked(text, [*known.find(text), *by_shape(text), *by_label(text)])


def redact_values(text: str) -> str:
    """For the harness's own errors, where `tls_secret: must be text` only looks like a secret."""
    return _masked(text, list(known.find(text)))


def redact_object(item: Any) -> Any:
    """A copy of Kubernetes objects, in which a credential's place is masked whatever it holds."""

    def hide(name: str, value: str) -> str:
        return value if known.is_name(value) and name.lower().endswith("secret") else MASK

    return _visit(item, hide, lambda text: text if known.is_name(text) else redact(text))


def redact_record(data: Any, is_prose: bool = False) -> Any:
    """A copy of an event or a summary, as JSON has it. Names, ids and figures stay as they are."""
    if isinstance(data, str):
        return redact(data) if is_prose else data
    if isinstance(data, list):
        return [redact_record(each, is_prose) for each in data]
    if not isinstance(data, dict):
        return data
    prose = _PROSE
    if data.get("type") == "step":
        prose |= {"name"}
    elif data.get("type") == "fault" and data.get("kind") == "delete_object":
        prose -= {"detail"}  # it names the object, and the model reads it
    return {key: redact_record(each, is_prose or key in prose) for key, each in data.items()}


def learn(item: Any) -> None:
    """Take the secrets from Kubernetes objects, a patch, a chart's values or a command's words."""

    def note(name: str, value: str) -> str:
        is_word = _WORD.fullmatch(value.strip())  # such as a Secret's `username`
        if not _CLUSTER_TOKEN.search(name) and (is_sensitive(name) or not is_word):
            known.add(_CERTIFICATE.sub("", value))
            if account := re.fullmatch(r"[\w.-]+:(?!//)(\S+)\s*", value):
                known.add(account[1])
            search(value)
        return value

    def search(text: str) -> str:
        for start, end in by_label(text):
            # As in `can't read the secret: connection refused`.
            is_sentence = _SENTENCE.match(text, max(0, start - 2))
            if not is_sentence and not _CLUSTER_TOKEN.search(text, max(0, start - 30), start):
                known.add(text[start:end])
        return text

    _visit(item, note, search)


def _masked(text: str, spans: list[Span]) -> str:
    parts: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if start > done or not parts:
            parts += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*parts, text[done:]])


def _visit(item: Any, secret: Callable[[str, str], str], text: Callable[[str], str]) -> Any:
    """A copy, with each credential put through `secret`, and each other string through `text`."""

    def visit(item: Any, name: str = "") -> Any:
        if isinstance(item, Mapping):
            return visit_mapping(item)
        if isinstance(item, list | tuple):
            flags = [each if _is_flag(each) else name for each in item]
            return [visit(each, flag) for each, flag in zip(item, [name, *flags], strict=False)]
        if type(item) is int and is_sensitive(name):
            return secret(name, str(item))
        return visit_string(item, name) if item and isinstance(item, str) else item

    def visit_string(item: str, name: str) -> str:
        if is_sensitive(name) and not (name.startswith("-") and item.startswith("--")):
            return secret(name, item)
        if _ACCOUNT.search(name) and re.match(r"[\w.-]+:.", item):
            user, _, password = item.partition(":")
            return f"{user}:{secret('password', password)}"
        flag, _, value = item.partition("=")
        if (
            value
            and re.fullmatch(r"[\w.-]+", flag)
            and (is_sensitive(flag) or _ACCOUNT.search(flag))
        ):
            return f"{flag}={visit_string(value, flag)}"
        if item.startswith("{"):  # as in the annotation that `kubectl apply` leaves
            with suppress(ValueError, RecursionError):
                inner = json.loads(item)
                return item if (copy := visit(inner)) == inner else json.dumps(copy)
        return text(item)

    def visit_mapping(item: Mapping[Any, Any]) -> dict[Any, Any]:
        if isinstance(meta := item.get("metadata"), Mapping):
            names = map(meta.get, ("name", "namespace", "uid"))
            known.add_names(*(name for name in names if isinstance(name, str)))
        copy = {}
        for key, value in item.items():
            if item.get("kind") == "Secret" and key in ("data", "stringData"):
                read = _decoded if key == "data" else str
                entries = value.items() if isinstance(value, Mapping) else ()
                copy[key] = {name: secret(str(name), read(each)) for name, each in entries}
            elif key == "value" and isinstance(variable := item.get("name"), str):
                is_key = variable.endswith("_KEY")
                copy[key] = visit(value, "api_key" if is_key else variable)
            else:
                copy[key] = visit(value, str(key))
        return copy

    return visit(item)


def _is_flag(word: object) -> bool:
    return isinstance(word, str) and bool(re.fullmatch(r"-[\w.-]+", word))


def _decoded(value: object) -> str:
    try:
        return base64.b64decode(str(value), validate=True).decode(errors="surrogateescape")
    except ValueError:  # the API server will refuse it, and may quote it
        return str(value)
