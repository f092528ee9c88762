"""Events to JSON lines and back."""

import dataclasses
import itertools
import json
import re
import threading
from collections.abc import Iterator
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic_core import SchemaValidator, ValidationError, core_schema

from stress.record import FORMAT, RecordError, events
from stress.record.events import Begin, Event

T = TypeVar("T")

TIME_DIGITS = 4  # 0.1 ms
_TIMES = frozenset({"t", "end", "asked"})
_BOM = b"\xef\xbb\xbf"
# An int stays one: as a float it could lose digits, and would be written back differently.
_NUMBER = core_schema.union_schema(
    [core_schema.float_schema(strict=True), core_schema.int_schema(strict=True)],
    custom_error_type="float_type",
)

_NAMES: dict[type[Event], str] = {
    cls: re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()
    for name, cls in vars(events).items()
    if isinstance(cls, type) and issubclass(cls, Event) and cls is not Event
}
_CLASSES = {name: cls for cls, name in _NAMES.items()}


def encode(event: Event) -> str:
    """One line, with no newline. Fields at their defaults are left out."""
    return dumps({"type": _NAMES[type(event)], **to_dict(event)})


def decode(line: str | bytes) -> Event | None:
    """Return None for a type that this version doesn't know."""
    try:
        data = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise RecordError(f"not JSON: {error}") from None
    if not isinstance(data, dict) or not isinstance(name := data.pop("type", None), str):
        raise RecordError('not an event: it has no "type"')
    cls = _CLASSES.get(name)
    # Before the other fields, which a newer format may have changed.
    if cls is Begin and isinstance(data.get("format"), int) and data["format"] > FORMAT:
        raise RecordError(
            f"the record has format {data['format']}, and this etcd-stress reads up to {FORMAT}:"
            " upgrade etcd-stress"
        )
    return None if cls is None else from_dict(cls, data)


def read_events(path: str | PathLike[str]) -> Iterator[Event]:
    """Yield the events of known types. A last line that was cut short is dropped."""
    try:
        with Path(path).open("rb") as file:
            for number, raw in enumerate(file, 1):
                line = raw.removeprefix(_BOM).strip()
                if not line:
                    continue
                try:
                    event = decode(line)
                except RecordError as error:
                    if not raw.endswith(b"\n") and not _is_json(line):
                        return
                    raise RecordError(f"{path}, line {number}: {error}") from None
                if event is not None:
                    yield event
    except OSError as error:
        raise RecordError(f"can't read {path}: {error.strerror}") from None


class GrowingFile:
    """A record that is still being written. Each line is parsed once, however often it is asked."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._events: list[Event] = []
        self._offset = 0
        self._lock = threading.Lock()

    def so_far(self) -> list[Event]:
        with self._lock, self._path.open("rb") as file:
            file.seek(self._offset)
            for line in itertools.takewhile(lambda line: line.endswith(b"\n"), file):
                self._offset += len(line)
                if event := decode(line):
                    self._events.append(event)
            return list(self._events)


def to_dict(item: Any) -> dict[str, Any]:
    """A dataclass's fields, less those at their defaults. Nested values are left as they are."""
    data = {}
    for name, default in _defaults(item.__class__):
        value = getattr(item, name)
        if name in _TIMES:
            data[name] = round(value, TIME_DIGITS)
        elif value != default:
            data[name] = value
    return data


def from_dict(cls: type[T], data: dict[str, Any]) -> T:
    """Build a dataclass, and those nested in it, checking types. Unknown fields are ignored."""
    try:
        item: T = _validator(cast(type, cls)).validate_python(data)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        where = ".".join(map(str, (cls.__name__, *error["loc"])))
        if error["type"] == "missing":
            raise RecordError(f"{where}: missing") from None
        problem = error["msg"].removeprefix("Input ")
        raise RecordError(f"{where}: {problem}, found {error['input']!r:.40}") from None
    return item


dumps = json.JSONEncoder(separators=(",", ":"), default=to_dict).encode


def _is_json(line: bytes) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


@cache
def _defaults(cls: type) -> list[tuple[str, Any]]:
    missing = dataclasses.MISSING
    return [
        (field.name, field.default if field.default_factory is missing else field.default_factory())
        for field in dataclasses.fields(cls)
    ]


@cache
def _validator(cls: type) -> SchemaValidator:
    from pydantic import TypeAdapter  # slow to import, and not needed for writing

    return SchemaValidator(_adjusted(TypeAdapter(cls).core_schema))


def _adjusted(schema: Any) -> Any:
    """pydantic's schema, made to refuse "1" for 1 and to skip any unknown field.

    Its own strict mode builds a dataclass only from JSON text, never from a dict, and its JSON
    parser refuses the lone surrogates that `dumps` can write.
    """
    if isinstance(schema, list):
        return [_adjusted(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    schema = {key: _adjusted(part) for key, part in schema.items()}
    match schema.get("type"):
        case "float":
            return _NUMBER
        case "str" | "int" | "bool":
            return schema | {"strict": True}
        case "dataclass-args":
            known = partial(_known_fields, {field["name"] for field in schema["fields"]})
            return core_schema.no_info_before_validator_function(known, schema)
    return schema


def _known_fields(names: set[str], data: Any) -> Any:
    """pydantic ignores the others too, but not if a name has a lone surrogate in it."""
    if not isinstance(data, dict) or names.issuperset(data):
        return data
    return {name: value for name, value in data.items() if name in names}
