"""Finds the fields that scenarios edit, by their names and types in a CRD's schema."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from stress.clients.kube import Object
from stress.targets.editing import put

DEEPEST = 4  # below this lie embedded pod templates, with hundreds of fields that would match

# What lies under these is about something other than the members.
_ELSEWHERE = re.compile(r"backup|snapshot|restore|bootstrap|service|budget|proxy|tls\.", re.I)


def fields_of(schema: Object, path: str = "") -> Iterator[tuple[str, Object]]:
    for name, field in (schema.get("properties") or {}).items():
        if re.fullmatch(r"[\w-]+", name, re.ASCII):
            yield (below := f"{path}.{name}".lstrip(".")), field
            if below.count(".") + 1 < DEEPEST:
                yield from fields_of(field, below)


def shape_of(sample: Any) -> Object:
    """A schema of the sample's own fields, for a CRD that declares few."""
    if isinstance(sample, dict):
        return {"properties": {name: shape_of(value) for name, value in sample.items()}}
    return {"type": {int: "integer", str: "string"}.get(type(sample), "other")}


def size_path(schema: Object) -> str | None:
    names = "size|replicas|members|(cluster|member|replica)(size|count)"
    return _find(schema, names, lambda field: field.get("type") == "integer")


def version_path(schema: Object) -> str | None:
    return _find(schema, "(etcd)?version", lambda field: field.get("type") == "string")


def options_path(schema: Object) -> str | None:
    def is_text_list(field: Object) -> bool:
        return bool((field.get("items") or {}).get("type") == "string")

    return _find(schema, "(etcd|extra|additional)?(options|args|flags)", is_text_list)


def annotations_path(schema: Object) -> str | None:
    return _find(schema, "(pod)?annotations", lambda field: "additionalProperties" in field)


def tls_path(schema: Object) -> str | None:
    """Only of the form that the shipped scenario writes."""
    return _find(schema, "tls", lambda field: "provider" in (field.get("properties") or {}))


def storage_path(schema: Object) -> str | None:
    return _find(schema, "(storage|persistence)(spec)?", lambda field: "properties" in field)


def storage_request(schema: Object, path: str) -> dict[str, Any]:
    """The least that asks for a volume."""
    asked: dict[str, Any] = {}
    for name, field in dict(fields_of(schema))[path]["properties"].items():
        if re.fullmatch("(volume)?(size|capacity)(request)?", name, re.I):
            asked[name] = "1Gi"
        elif re.fullmatch("accessmodes?", name, re.I):
            asked[name] = ["ReadWriteOnce"] if field.get("type") == "array" else "ReadWriteOnce"
        elif name == "enabled":
            asked[name] = True
    return put({}, path, asked)


def _find(schema: Object, names: str, fits: Callable[[Object], bool]) -> str | None:
    """The shallowest in the spec."""
    found = (
        path
        for path, field in fields_of(schema)
        if path.startswith("spec.")
        and not _ELSEWHERE.search(path)
        and re.fullmatch(names, path.rpartition(".")[2], re.I)
        and fits(field)
    )
    return min(found, key=lambda path: path.count("."), default=None)
