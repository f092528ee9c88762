"""Events to JSON lines and back."""

import dataclasses
import json
import re
import types
import typing
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeVar

from stress.record import FORMAT, RecordError, events
from stress.record.events import Begin, Event

T = TypeVar("T")
Converter = Callable[[Any], Any]

TIME_DIGITS = 4  # 0.1 ms
_TIMES = frozenset({"t", "end", "asked"})
_BOM = b"\xef\xbb\xbf"
_SCALARS: dict[Any, frozenset[type]] = {
    str: frozenset({str}),
    int: frozenset({int}),
    float: frozenset({float, int}),
    bool: frozenset({bool}),
    type(None): frozenset({type(None)}),
}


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
    if not isinstance(data, dict) or not isinstance(data.get("type"), str):
        raise RecordError('not an event: it has no "type"')
    cls = _CLASSES.get(data["type"])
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


def from_dict(cls: type[T], data: Mapping[str, Any]) -> T:
    """Build a dataclass, and those nested in it, checking types. Unknown fields are ignored."""
    if not isinstance(data, (dict, Mapping)):
        raise RecordError(f"{cls.__name__}: expected an object, found {data!r:.40}")
    converters = _converters(typing.cast(type, cls))
    values = {}
    for name, value in data.items():
        if convert := converters.get(name):
            try:
                values[name] = convert(value)
            except RecordError as error:
                raise RecordError(f"{cls.__name__}.{name}: {error}") from None
    try:
        return cls(**values)
    except TypeError as error:
        raise RecordError(str(error).replace(".__init__()", ":")) from None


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
def _converters(cls: type) -> dict[str, Converter]:
    hints = typing.get_type_hints(cls)
    return {field.name: _converter(hints[field.name]) for field in dataclasses.fields(cls)}


def _converter(hint: Any) -> Converter:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if hint in _SCALARS:
        return _checker(_SCALARS[hint], hint.__name__)
    if origin is Literal:
        return lambda value: value if value in arguments else _refuse(f"one of {arguments}", value)
    if origin in (types.UnionType, typing.Union):
        if all(argument in _SCALARS for argument in arguments):
            return _checker(frozenset().union(*(_SCALARS[a] for a in arguments)), str(hint))
        (present,) = (_converter(a) for a in arguments if a is not type(None))
        return lambda value: None if value is None else present(value)
    if origin is list:
        is_list, item = _checker(frozenset({list}), "a list"), _converter(arguments[0])
        return lambda value: [item(each) for each in is_list(value)]
    if origin is dict:
        is_dict, entry = _checker(frozenset({dict}), "an object"), _converter(arguments[1])
        return lambda value: {key: entry(each) for key, each in is_dict(value).items()}
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return lambda value: from_dict(hint, value)
    return lambda value: value


def _checker(allowed: frozenset[type], expected: str) -> Converter:
    return lambda value: value if type(value) in allowed else _refuse(expected, value)


def _refuse(expected: str, value: Any) -> typing.NoReturn:
    raise RecordError(f"expected {expected}, found {value!r:.40}")
