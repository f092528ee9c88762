"""A namespace's objects in a form that is the same in two runs that ended alike."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from stress.clients.kube import Object
from stress.record.names import shape_of
from stress.record.redaction import redact, redact_object

# `pods/etcd-0` to how many there are, and `pods/etcd-N spec.subdomain` to the values, sorted.
State = dict[str, str]
Differences = dict[str, tuple[str, str]]  # by key, what was found and what was wanted
ABSENT = "absent"
LONGEST_VALUE = 2000
_UNIQUE = re.compile(
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"  # a uid
    r"|\d{4}-\d\d-\d\d[T ][\d:.]+(Z|[+-][\d:]+)?"
    r"|\b\d{1,3}(\.\d{1,3}){3}\b"
    r"|\b[0-9a-f]{8,}\b"  # an id or a digest
    r"|(?<=-)([bcdfghj-np-tv-xz24-9]{5}|[bcdfghj-np-tv-xz24-9]{8,10})\b"  # a generated name's end
)
# Members trade roles, so their fields are compared as a group.
_ORDINAL = re.compile(r"(?<=[a-z]-)\d{1,2}\b")
_OF_THE_OBJECT = ("labels", "annotations", "finalizers")
# Notes that Kubernetes or the harness leaves.
_NOT_THE_OPERATORS = re.compile(r"etcd-stress/|(pv|volume(\.beta)?)\.kubernetes\.io/")
# etcd reads these only on a member's first start, so they tell how it came to join.
_BOOTSTRAP = re.compile(r"^\S*ETCD_INITIAL_CLUSTER|^\S* --initial-cluster")
# These tell of the way that the operator took, and not of where it ended.
_HISTORY = ("message", "description", "reason")


def state_of(objects: Iterable[tuple[str, Object, bool]], namespace: str) -> State:
    """Each object comes with its plural, and whether its status is the operator's."""

    def plain(text: object) -> str:
        return _UNIQUE.sub("*", str(text).replace(namespace, "NAMESPACE"))

    counts: Counter[str] = Counter()
    values: defaultdict[str, list[str]] = defaultdict(list)
    for plural, item, has_own_status in objects:
        name = f"{plural}/{shape_of(plain(item['metadata']['name']))}"
        counts[name] += 1
        for path, value in _leaves("", _what_counts(plural, item, has_own_status)):
            key = _ORDINAL.sub("N", f"{name} {plain(path)}")
            values[key].append(_of_any_member(plain(value)))
    state = {name: str(count) for name, count in counts.items()}
    return state | {key: _bounded(redact(" | ".join(sorted(each)))) for key, each in values.items()}


def agreed(states: Sequence[State]) -> tuple[State, set[str]]:
    """What all of them have in common, and the keys in which they differ."""
    keys = {key for state in states for key in state}
    differing = {key for key in keys if len({state.get(key) for state in states}) > 1}
    return {key: states[0][key] for key in sorted(keys - differing)}, differing


def differences(
    found: State, wanted: Mapping[str, str], ignored: Collection[str] | None
) -> Differences:
    """With `ignored` None, only wanted keys count.

    If whole objects are missing or left over, their fields are not listed.
    """
    keys = set(wanted) if ignored is None else {*found, *wanted} - set(ignored)
    pairs = {key: (found.get(key, ABSENT), wanted.get(key, ABSENT)) for key in sorted(keys)}
    unlike = {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}
    return {key: pair for key, pair in unlike.items() if " " not in key} or unlike


def in_words(unlike: Differences, most: int = 3) -> str:
    said = [f"{key} is {_from_the_split(*pair)}" for key, pair in list(unlike.items())[:most]]
    return "; ".join(said) + (f"; and {len(unlike) - most} more" if len(unlike) > most else "")


def _of_any_member(value: str) -> str:
    """One member's name may stand for a role. A list of several says who they are."""
    return value if len(set(_ORDINAL.findall(value))) > 1 else _ORDINAL.sub("N", value)


def _from_the_split(found: str, wanted: str) -> str:
    same = next((i for i, (a, b) in enumerate(zip(found, wanted, strict=False)) if a != b), None)
    start = max(0, (min(len(found), len(wanted)) if same is None else same) - 30)
    one, other = ("..." * bool(start) + text[start : start + 90] for text in (found, wanted))
    return f"{one}, not {other}"


def _what_counts(plural: str, item: Object, has_own_status: bool) -> Object:
    metadata = item["metadata"]
    body = {k: v for k, v in item.items() if k not in ("metadata", "status", "kind", "apiVersion")}
    if plural == "secrets":
        body["data"] = sorted(body.get("data") or {})
    if plural == "pods":
        body["spec"] = {key: value for key, value in body["spec"].items() if key != "nodeName"}
    body["metadata"] = {key: metadata.get(key) for key in _OF_THE_OBJECT} | {
        "owners": [f"{o['kind']}/{o['name']}" for o in metadata.get("ownerReferences") or []],
        "terminating": "deletionTimestamp" in metadata or None,
    }
    if has_own_status:
        body["status"] = _status(item.get("status"), metadata.get("generation"))
    masked: Object = redact_object(body)
    return masked


def _status(part: Any, generation: object, name: str = "") -> Any:
    """Its numbers are left out: terms and sizes follow the way, and `status` checks the counts."""
    if isinstance(part, dict):
        return {k: _status(v, generation, k) for k, v in part.items() if k not in _HISTORY}
    if isinstance(part, list):
        return [_status(each, generation) for each in part]
    if name == "observedGeneration":
        return "current" if part == generation else "behind"
    return None if type(part) in (int, float) else part


def _leaves(path: str, part: Any) -> Iterator[tuple[str, object]]:
    if isinstance(part, dict):
        for key, value in part.items():
            if not _NOT_THE_OPERATORS.match(key):
                yield from _leaves(f"{path}.{key}".lstrip("."), value)
    elif isinstance(part, list):
        for each in part:
            label = each.get("name") or each.get("type") if isinstance(each, dict) else None
            yield from _leaves(f"{path}[{label or ''}]", each)
    elif part is not None and not _BOOTSTRAP.search(f"{path} {part}"[:300]):
        yield path, part


def _bounded(value: str) -> str:
    if len(value) <= LONGEST_VALUE:
        return value
    return f"{value[:LONGEST_VALUE]}... {hashlib.sha256(value.encode()).hexdigest()[:12]}"
