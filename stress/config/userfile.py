"""Read a YAML or TOML file that a person wrote, and say on which line it is wrong."""

import codecs
import difflib
import re
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import yaml
from pydantic import BaseModel, ValidationError

from stress.errors import StressError

MAX_BYTES = 256 * 1024
MAX_DEPTH = 32
MAX_VALUES = 10_000  # with aliases expanded

Location = tuple[str | int, ...]
Model = TypeVar("Model", bound=BaseModel)

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16, whose mark begins this one
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# Pasted from a web page, in an indent or after a key. YAML would take it for part of a word.
_STRUCTURAL_NO_BREAK_SPACE = re.compile(r"^[ -]*(?:\w[\w./-]*:)?\xa0", re.MULTILINE)
_FIXES_BY_SIGN = {
    "```": "remove the Markdown fence",
    "\xa0": "replace the no-break space with a plain one",
    "\N{LEFT DOUBLE QUOTATION MARK}": "use straight quotes",
}
_TAG = "tag:yaml.org,2002:"
_TYPED_TAGS = ("null", "bool", "int", "float")
_KNOWN_TAGS = (*_TYPED_TAGS, "str", "timestamp", "value", "merge", "seq", "map")
_SHAPES = {
    "model_type": "`key: value` lines",
    "dict_type": "`key: value` lines",
    "list_type": "a list, like [a, b]",
    "frozen_set_type": "a list, like [a, b]",
    "string_type": "text",
    "path_type": "a path",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "float_type": "a number",
    "float_parsing": "a number with no unit, like 1.5",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
}


class InvalidKeyError(ValueError):
    """For a model's validator: the mistake is at this key below the model."""

    def __init__(self, location: Location, problem: str) -> None:
        super().__init__(problem)
        self.location = location


def suggest(word: str, choices: Iterable[str]) -> str:
    """The likely fix for a word that is not one of the choices."""
    by_fold = {_fold(choice): choice for choice in choices}
    if close := difflib.get_close_matches(_fold(word), by_fold, n=1, cutoff=0.7):
        return f"did you mean `{by_fold[close[0]]}`?"
    return f"use one of {', '.join(by_fold.values())}"


@dataclass
class Document:
    path: Path
    data: dict[str, Any] = field(default_factory=dict)
    lines: dict[Location, int] = field(default_factory=dict)
    # Scalars as typed, for a key that wants text: `3.10` is not 3.1, nor `no` false.
    texts: dict[Location, str] = field(default_factory=dict)
    # After `parse`: a location in the model's spelling to the same in the file's.
    as_written: Callable[[Location], Location] = lambda location: location

    def error(self, location: Location, problem: str) -> StressError:
        known = location
        while known and known not in self.lines:
            known = known[:-1]
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)
        subject = f"{key.removeprefix('.')}: " if key else ""
        return StressError(f"{self.path}, line {self.lines.get(known, 1)}: {subject}{problem}")

    def parse(self, model: type[Model], *, any_case: bool) -> Model:
        """Validate against a model, whose validators get the file's folder as their context."""
        conformer = _Conformer(self, any_case)
        data = conformer.conform(self.data, model, (), ())
        self.as_written = conformer.as_written
        try:
            return model.model_validate(data, context=self.path.absolute().parent)
        except ValidationError as invalid:
            messages = [
                str(self.error(conformer.as_written(location), problem))
                for location, problem in map(_explain, invalid.errors()[:5])
            ]
            raise StressError("\n".join(messages)) from None


def load(path: Path) -> Document:
    """Read the file's one document, which must be a mapping."""
    text = read_text(path)
    if pasted := _STRUCTURAL_NO_BREAK_SPACE.search(text):
        line = text.count("\n", 0, pasted.end()) + 1
        raise StressError(f"{path}, line {line}: {_FIXES_BY_SIGN[pasted[0][-1]]}")
    document = Document(path)
    try:
        roots = [
            root for root in _Loader(text, path).documents() if root.tag != f"{_TAG}null"
        ]  # a stray `---` makes an empty document
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(path, text, error) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise StressError(f"{path}, line {line}: remove the control character") from None
    if not roots:
        raise StressError(f"{path} is empty")
    if len(roots) > 1:
        raise _error_at(path, roots[1], "a second YAML document begins here; keep one")
    if not isinstance(roots[0], yaml.MappingNode):
        raise _error_at(path, roots[0], "expected `key: value` lines")
    document.lines[()] = roots[0].start_mark.line + 1
    document.data = _Builder(document).build(roots[0], ())
    return document


def load_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        at = re.search(r"at line (\d+)", str(error))
        fix = _fix_for_pasted(text.split("\n")[int(at[1]) - 1]) if at else None
        problem = f"{error}; {fix}" if fix else error
        raise StressError(f"{path} is not valid TOML: {problem}") from None
    except RecursionError:
        raise StressError(f"{path} is nested too deeply") from None


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    """Decode UTF-8, UTF-16 or UTF-32, with any line ending."""
    try:
        with path.open("rb") as file:
            raw = file.read(max_bytes + 1)
    except OSError as error:
        raise StressError(f"cannot read {path}: {error.strerror}") from None
    if len(raw) > max_bytes:
        raise StressError(
            f"{path} is over the limit of {max_bytes // 1024:,} KiB: is it the right file?"
        )
    encoding = _encoding(raw)
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise StressError(f"{path}, line {line}: not valid text; save the file as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _encoding(raw: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if raw.startswith(mark):
            return encoding
    # With no mark, YAML tells UTF-16 by the zero byte of its first character.
    if raw[:1] == b"\0":
        return "utf-16-be"
    return "utf-16-le" if raw[1:2] == b"\0" else "utf-8-sig"


def _error_at(path: Path, where: yaml.Node | yaml.Event, problem: str) -> StressError:
    line = where.start_mark.line + 1 if where.start_mark else 1
    return StressError(f"{path}, line {line}: {problem}")


def _fix_for_pasted(line: str) -> str | None:
    return next((fix for sign, fix in _FIXES_BY_SIGN.items() if sign in line), None)


def _syntax_error(path: Path, text: str, error: yaml.MarkedYAMLError) -> StressError:
    line = error.problem_mark.line if error.problem_mark else 0
    source = "".join(text.split("\n")[line : line + 1])
    fix = "use spaces, not tabs" if "\t" in source else _fix_for_pasted(source)
    fix = fix or "check the indentation, and quote text that has `: ` or `{` in it"
    if error.context_mark and error.context_mark.line != line:
        fix += f" ({error.context} from line {error.context_mark.line + 1})"
    return StressError(f"{path}, line {line + 1}: not valid YAML: {error.problem}; {fix}")


class _Loader(yaml.SafeLoader):
    """Composes nodes, and stops at a limit before the rest is even parsed."""

    def __init__(self, text: str, path: Path) -> None:
        super().__init__(text)
        self._path = path
        self._depth = 0
        self._values = 0
        self._expanded_sizes: dict[int, int] = {}  # by id, of finished nodes only

    def documents(self) -> Iterable[yaml.Node]:
        while self.check_node():
            if node := self.get_node():
                yield node

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        if self._depth >= MAX_DEPTH:
            raise _error_at(self._path, event, f"nested over the limit of {MAX_DEPTH} levels")
        before = self._values
        self._depth += 1
        node = super().compose_node(parent, index)
        assert node is not None
        self._depth -= 1
        if not isinstance(event, yaml.AliasEvent):
            self._values += 1
            self._expanded_sizes[id(node)] = self._values - before
        elif id(node) in self._expanded_sizes:
            self._values += self._expanded_sizes[id(node)]
        else:
            raise _error_at(self._path, event, f"the alias *{event.anchor} contains itself")
        if self._values > MAX_VALUES:
            problem = f"over the limit of {MAX_VALUES:,} values, with aliases expanded"
            raise _error_at(self._path, event, problem)
        return node


class _Builder:
    """Turns nodes into what JSON can hold, noting the line of each value."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._scalars = yaml.constructor.SafeConstructor()

    def build(self, node: yaml.Node, at: Location) -> Any:
        if len(at) > MAX_DEPTH:  # aliases can stack what was shallow where it was written
            raise self._error(node, f"nested over the limit of {MAX_DEPTH} levels")
        if node.tag.removeprefix(_TAG) not in _KNOWN_TAGS:
            raise self._error(node, f"the tag `{node.tag}` is not supported; remove it")
        if isinstance(node, yaml.ScalarNode):
            self._document.texts[at] = node.value
            return self._scalar(node)
        if isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                self._document.lines[*at, index] = item.start_mark.line + 1
            return [self.build(item, (*at, index)) for index, item in enumerate(node.value)]
        if placeholder := _unquoted_placeholder(node):
            raise self._error(node, f'put {placeholder} in quotes: "{placeholder}"')
        mapping = {}
        for name, (key, value) in self._pairs(node, len(at)).items():
            self._document.lines[*at, name] = key.start_mark.line + 1
            mapping[name] = self.build(value, (*at, name))
        return mapping

    def _pairs(self, node: yaml.Node, depth: int) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        if not isinstance(node, yaml.MappingNode):
            raise self._error(node, "`<<` takes a mapping, or a list of mappings")
        if depth > MAX_DEPTH:
            raise self._error(node, f"nested over the limit of {MAX_DEPTH} levels")
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(key, "a key must be plain text")
            if key.tag == f"{_TAG}merge":
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    merged = self._pairs(source, depth + 1) | merged
            elif key.value in own:
                first = own[key.value][0].start_mark.line + 1
                raise self._error(key, f"`{key.value}` is already set on line {first}; keep one")
            else:
                own[key.value] = key, value
        return merged | own

    def _scalar(self, node: yaml.ScalarNode) -> Any:
        kind = node.tag.removeprefix(_TAG)
        if kind not in _TYPED_TAGS or ":" in node.value:  # YAML 1.1 would read 1:30 as 90
            return node.value
        try:
            return self._scalars.construct_object(node)
        except (ValueError, LookupError):
            raise self._error(node, f"`{node.value[:40]}` is not a valid {kind}") from None

    def _error(self, node: yaml.Node, problem: str) -> StressError:
        return _error_at(self._document.path, node, problem)


def _unquoted_placeholder(node: yaml.Node) -> str | None:
    """YAML reads `{name}` as a mapping whose one key has no colon."""
    if len(node.value) == 1:
        key, value = node.value[0]
        if isinstance(key, yaml.ScalarNode) and value.end_mark.index == key.end_mark.index:
            return f"{{{key.value}}}"
    return None


class _Conformer:
    """Respells keys and choices as a model has them, and refuses those that it lacks.

    `written` is a location in the file's spelling, and `spelled` the same in the model's.
    """

    def __init__(self, document: Document, any_case: bool) -> None:
        self._document = document
        self._any_case = any_case
        self._written: dict[Location, Location] = {(): ()}

    def as_written(self, spelled: Location) -> Location:
        depth = max(n for n in range(len(spelled) + 1) if spelled[:n] in self._written)
        return (*self._written[spelled[:depth]], *spelled[depth:])

    def conform(self, value: Any, hint: Any, written: Location, spelled: Location) -> Any:
        self._written[spelled] = written
        hint = _bare(hint)
        origin, arguments = get_origin(hint), get_args(hint)
        is_model = isinstance(hint, type) and issubclass(hint, BaseModel)
        if isinstance(value, dict):
            return (
                self._mapping(value, hint, written, spelled)
                if is_model or origin is dict
                else value
            )
        if isinstance(value, list):
            if origin not in (list, frozenset):
                return value
            return [
                self.conform(item, arguments[0], (*written, index), (*spelled, index))
                for index, item in enumerate(value)
            ]
        text = self._document.texts[written]
        if origin is Literal:
            return self._choose(text, arguments, written, f"`{text}` is not known")
        # Numbers too are read from the text: YAML takes 060 for 48, and `yes` would pass for 1.
        return text if hint in (str, Path, int, float) else value

    def _mapping(
        self, mapping: dict[str, Any], hint: Any, written: Location, spelled: Location
    ) -> dict[str, Any]:
        hints: dict[str, Any] | None = None
        if get_origin(hint) is not dict:
            hints = {f.alias or name: f.annotation for name, f in hint.model_fields.items()}
        elif get_origin(get_args(hint)[0]) is Literal:
            hints = dict.fromkeys(get_args(get_args(hint)[0]), get_args(hint)[1])
        result = {}
        seen: dict[str, str] = {}
        for key, value in mapping.items():
            at = (*written, key)
            if hints is None:
                result[key] = self.conform(value, get_args(hint)[1], at, (*spelled, key))
                continue
            name = self._choose(key, hints, at, "unknown key")
            if seen.setdefault(name, key) != key:
                first = self._document.lines[*written, seen[name]]
                raise self._document.error(at, f"already set on line {first}; keep one")
            self._written[*spelled, name] = at
            if value is not None:  # a key with nothing after it is a key left out
                result[name] = self.conform(value, hints[name], at, (*spelled, name))
        return result

    def _choose(self, word: str, choices: Iterable[str], at: Location, problem: str) -> str:
        for choice in choices:
            if word == choice or (self._any_case and _fold(word) == _fold(choice)):
                return choice
        raise self._document.error(at, f"{problem}; {suggest(word, choices)}")


def _bare(hint: Any) -> Any:
    """The type without its constraints or its `| None`."""
    if get_origin(hint) in (Annotated, Union, UnionType):
        return _bare(next(part for part in get_args(hint) if part is not NoneType))
    return hint


def _fold(word: str) -> str:
    return re.sub(r"[-_\s]", "", word).casefold()


def _explain(error: Any) -> tuple[Location, str]:
    location, cause = error["loc"], error.get("ctx", {}).get("error")
    if isinstance(cause, InvalidKeyError):
        return (*location, *cause.location), str(cause)
    if cause is not None:
        return location, str(cause)
    if error["type"] == "missing":
        return location, f"missing; add `{location[-1]}:` with a value"
    found = repr(error["input"])[:60]
    if error["type"] in _SHAPES:
        return location, f"expected {_SHAPES[error['type']]}, found {found}"
    return location, f"{error['msg'].removeprefix('Input ')}, found {found}"
