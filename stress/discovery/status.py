"""Finds what each field of a status means.

Fields are known by their names and shapes, never by whether they are right. A status that lies
must be judged, not left out.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from stress.clients.kube import Object
from stress.discovery.draft import Draft

_COUNTS = {
    "member_count": "(member|members|cluster)(count|size)|size|members",
    "ready_count": "(ready|healthy|available)(replicas|members)(count)?",
}
_ENTRY_FIELDS = {
    "member_id": "(member)?id",
    "member_healthy": "(is)?(healthy|ready)|health|status|state",
    "member_learner": "(is)?learner",
    "member_leader": "(is)?leader|role",
}
_CONDITIONS = ("Available", "Ready")


def describe(draft: Draft, resource: Object, declared: Mapping[str, Object]) -> None:
    """`declared` is the CRD's fields, which include those that Go leaves out while they are 0."""
    shown = dict(_leaves(resource.get("status") or {}, "status"))

    def named(pattern: str, *kinds: type) -> str | None:
        fits = (
            p for p in shown if type(shown[p]) in kinds and re.fullmatch(pattern, _last(p), re.I)
        )
        return min(fits, key=len, default=None)

    for key, pattern in _COUNTS.items():
        if path := named(pattern, int):
            draft.found(f"resource.status.{key}", path, f"By its name; it showed {shown[path]}.")
    if path := named("leader(id)?", str, int):
        draft.found("resource.status.leader", path, f"By its name; it showed {shown[path]}.")
    conditions = {each.get("type") for each in shown.get("status.conditions") or []}
    if kind := next(filter(conditions.__contains__, _CONDITIONS), None):
        draft.found("resource.status.available_condition", kind, "A serving cluster had it.")
    if path := named("members?(status(es)?)?", list):
        items = (declared.get(path) or {}).get("items") or {}
        _describe_entries(draft, path, shown[path], list(items.get("properties") or {}))
    if any(key.startswith("resource.status.") for key in list(draft.findings)):
        draft.claim("status", "It writes the fields under `resource.status`.")


def _describe_entries(draft: Draft, path: str, entries: list[Any], declared: list[str]) -> None:
    entries = [each for each in entries if isinstance(each, dict)]
    names = [*(name for each in entries for name in each), *declared]
    fields = {
        key: name
        for key, pattern in _ENTRY_FIELDS.items()
        if (name := next((n for n in names if re.fullmatch(pattern, n, re.I)), None))
    }
    if not entries or "member_id" not in fields:
        return
    draft.found("resource.status.members", path, "A list whose entries have an id.")
    for key, name in fields.items():
        draft.found(f"resource.status.{key}", name, "By its name in those entries.")
        words = sorted({each[name] for each in entries if isinstance(each.get(name), str)})
        if key == "member_leader" and words:
            leads = [word for word in words if "lead" in word.lower()] or ["Leader"]
            draft.guess("resource.status.leader_words", leads, f"It showed {', '.join(words)}.")


def _leaves(value: Object, path: str) -> Iterator[tuple[str, Any]]:
    for name, item in value.items():
        # Some operators keep a copy of the spec there, which says what is wanted, not what is.
        if re.fullmatch(r"[\w-]+", name, re.ASCII) and name not in ("observed", "spec"):
            if isinstance(item, dict):
                yield from _leaves(item, f"{path}.{name}")
            else:
                yield f"{path}.{name}", item


def _last(path: str) -> str:
    return path.rpartition(".")[2]
