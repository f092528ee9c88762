"""Reads whose an object is from a body in JSON or in protobuf. It keeps none of the body."""

import hashlib
import json
import re
import secrets
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

PROTOBUF_MAGIC = b"k8s\x00"
# With a key that is never recorded, a digest can't be used to guess a Secret.
_KEY = secrets.token_bytes(16)
_NEW_IN_A_RETRY = re.compile(
    rb'\d{4}-\d\d-\d\dT[\d:.]+Z|"resourceVersion": ?"\d+"|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}'
)


@dataclass(frozen=True, slots=True)
class Described:
    name: str  # ends in `*` if the API server is to choose the rest
    uid: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    owners: list[str] = field(default_factory=list)  # uids
    content: str = ""
    version: str = ""


def describe(body: bytes) -> list[Described]:
    """The object, the items of a list, or what a Status says was deleted. Or else nothing."""
    try:
        if body.startswith(PROTOBUF_MAGIC):
            return _of_protobuf(body.removeprefix(PROTOBUF_MAGIC))
        return _of_json(json.loads(body))
    except (DecodeError, LookupError, ValueError, TypeError, AttributeError, RecursionError):
        return []


def request_digest(body: bytes) -> str:
    """Of the whole body, the status too, less its times, its version and any id of the pass."""
    return _digest("", {}, _NEW_IN_A_RETRY.sub(b"", body))


def _of_json(whole: dict[str, Any]) -> list[Described]:
    kind = whole.get("kind", "")
    if kind == "Status":
        return [Described(str(whole["details"]["name"]), str(whole["details"]["uid"]))]
    found = []
    for item in (whole["items"] or []) if kind.endswith("List") and "items" in whole else [whole]:
        metadata = item["metadata"]
        labels = dict(metadata.get("labels") or {})
        rest = {key: value for key, value in item.items() if key not in ("metadata", "status")}
        found.append(
            Described(
                name=str(metadata.get("name") or f"{metadata.get('generateName', '')}*"),
                uid=metadata.get("uid", ""),
                labels=labels,
                owners=[owner["uid"] for owner in metadata.get("ownerReferences") or []],
                content=_digest(kind, labels, json.dumps(rest, sort_keys=True).encode()),
                version=metadata.get("resourceVersion", ""),
            )
        )
    return found


def _of_protobuf(envelope: bytes) -> list[Described]:
    """By the numbers in runtime.Unknown, TypeMeta, Status, ObjectMeta and OwnerReference."""
    parts = _fields(envelope)
    kind, raw = _text(_fields(parts[1][0]), 2), parts[2][0]
    if kind == "Status":
        details = _fields(_fields(raw)[5][0])
        return [Described(_text(details, 1), details[6][0].decode())]
    found = []
    for item in map(_fields, _fields(raw)[2] if kind.endswith("List") else [raw]):
        metadata = _fields(item[1][0])
        labels = {_text(entry, 1): _text(entry, 2) for entry in map(_fields, metadata[11])}
        found.append(
            Described(
                name=_text(metadata, 1) or f"{_text(metadata, 2)}*",
                uid=_text(metadata, 5),
                labels=labels,
                owners=[_text(_fields(owner), 4) for owner in metadata[13]],
                content=_digest(kind, labels, b"".join(item[2])),  # the spec, or the data
                version=_text(metadata, 6),
            )
        )
    return found


def _fields(message: bytes) -> defaultdict[int, list[bytes]]:
    """Its text and its messages by number, which needs no schema."""
    fields = defaultdict(list)
    for each in UnknownFieldSet(Empty.FromString(message)):
        if isinstance(each.data, bytes):
            fields[each.field_number].append(each.data)
    return fields


def _text(fields: defaultdict[int, list[bytes]], number: int) -> str:
    return b"".join(fields[number]).decode()


def _digest(kind: str, labels: dict[str, str], rest: bytes) -> str:
    if kind.startswith("PartialObjectMetadata"):
        return ""
    labelled = repr(sorted(labels.items())).encode() + rest
    return hashlib.blake2b(labelled, key=_KEY, digest_size=4).hexdigest()
