"""YAML to a document, with the line and the text of each value."""

import re
from collections.abc import Iterator
from copy import copy
from pathlib import Path
from typing import Any

import yaml

from stress.config.userfile.document import Document
from stress.config.userfile.spelling import Location
from stress.config.userfile.text import fix_for_pasted, read_text
from stress.errors import StressError

MAX_DEPTH = 32
MAX_VALUES = 10_000  # with aliases expanded

# Pasted from a web page, in an indent or after a key. YAML would take it for part of a word.
_STRUCTURAL_NO_BREAK_SPACE = re.compile(r"^[ -]*(?:\w[\w./-]*:)?\xa0", re.MULTILINE)
_TAG = "tag:yaml.org,2002:"
_TYPED_TAGS = ("null", "bool", "int", "float")
_KNOWN_TAGS = (*_TYPED_TAGS, "str", "timestamp", "value", "merge", "seq", "map")
_MERGE = yaml.ScalarNode(f"{_TAG}merge", "<<")
_TOO_DEEP = f"nested over the limit of {MAX_DEPTH} levels"


def load(path: Path) -> Document:
    """Read the file's one document, which must be a mapping."""
    text = read_text(path)
    if pasted := _STRUCTURAL_NO_BREAK_SPACE.search(text):
        line = text.count("\n", 0, pasted.end()) + 1
        raise StressError(f"{path}, line {line}: {fix_for_pasted(pasted[0])}")
    try:
        return _Loader(text, path).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(path, text, error) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise StressError(f"{path}, line {line}: remove the control character") from None


class _Loader(yaml.SafeLoader):
    def __init__(self, text: str, path: Path) -> None:
        super().__init__(text)
        self._document = Document(path)
        self._depth = 0
        self._values = 0
        self._expanded_sizes: dict[yaml.Node, int] = {}  # of finished nodes only
        self._placeholders: dict[yaml.Node, str] = {}

    def document(self) -> Document:
        roots = list(self._roots())
        if not roots:
            raise StressError(f"{self._document.path} is empty")
        if len(roots) > 1:
            raise self._error(roots[1], "a second YAML document begins here; keep one")
        if not isinstance(roots[0], yaml.MappingNode):
            raise self._error(roots[0], "expected `key: value` lines")
        self._document.data = self._value(roots[0], (), _line(roots[0]))
        return self._document

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        """Stop at a limit before the rest is even parsed."""
        event = self.peek_event()  # type: ignore[no-untyped-call]
        if self._depth >= MAX_DEPTH:
            raise self._error(event, _TOO_DEEP)
        before = self._values
        self._depth += 1
        node = super().compose_node(parent, index)
        assert node is not None
        self._depth -= 1
        if not isinstance(event, yaml.AliasEvent):
            self._values += 1
            self._expanded_sizes[node] = self._values - before
        elif node in self._expanded_sizes:
            self._values += self._expanded_sizes[node]
        else:
            raise self._error(event, f"the alias *{event.anchor} contains itself")
        if self._values > MAX_VALUES:
            problem = f"over the limit of {MAX_VALUES:,} values, with aliases expanded"
            raise self._error(event, problem)
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """YAML reads an unquoted `{name}` as a mapping whose one key has no colon."""
        node = super().compose_mapping_node(anchor)
        match node.value:
            case [(yaml.ScalarNode() as key, value)] if value.end_mark.index == key.end_mark.index:
                self._placeholders[node] = f"{{{key.value}}}"
        return node

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        """Refuse a repeated key, where PyYAML would let the last one win."""
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        sources: list[yaml.Node] = []
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(key, "a key must be plain text")
            if key.tag == _MERGE.tag:
                sources += value.value if isinstance(value, yaml.SequenceNode) else [value]
            elif key.value in own:
                first = _line(own[key.value][0])
                raise self._error(key, f"`{key.value}` is already set on line {first}; keep one")
            else:
                own[key.value] = key, value
        for source in sources:
            if not isinstance(source, yaml.MappingNode):
                raise self._error(source, "`<<` takes a mapping, or a list of mappings")
        # As one list, since PyYAML drops all but the last `<<` of a mapping.
        merge = _MERGE, yaml.SequenceNode(f"{_TAG}seq", sources)
        flat = yaml.MappingNode(node.tag, [merge, *own.values()])
        super().flatten_mapping(flat)
        # Copied, since PyYAML skips a key that it has met in another source, even one that wins.
        node.value = list({key.value: (copy(key), value) for key, value in flat.value}.values())

    def _roots(self) -> Iterator[yaml.Node]:
        while self.check_node():
            # A stray `---` makes an empty document.
            if (node := self.get_node()) and node.tag != f"{_TAG}null":
                yield node

    def _value(self, node: yaml.Node, at: Location, line: int) -> Any:
        """Only what JSON can hold. Keys stay text."""
        self._document.lines[at] = line
        if len(at) > MAX_DEPTH:  # aliases can stack what was shallow where it was written
            raise self._error(node, _TOO_DEEP)
        if (kind := node.tag.removeprefix(_TAG)) not in _KNOWN_TAGS:
            raise self._error(node, f"the tag `{node.tag}` is not supported; remove it")
        if placeholder := self._placeholders.get(node):
            raise self._error(node, f'put {placeholder} in quotes: "{placeholder}"')
        if isinstance(node, yaml.MappingNode):
            self.flatten_mapping(node)
            return {
                key.value: self._value(value, (*at, key.value), _line(key))
                for key, value in node.value
            }
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, (*at, n), _line(item)) for n, item in enumerate(node.value)]
        self._document.texts[at] = node.value
        if kind not in _TYPED_TAGS or ":" in node.value:  # YAML 1.1 would read 1:30 as 90
            return node.value
        try:
            return self.construct_object(node)
        except (ValueError, LookupError):
            raise self._error(node, f"`{node.value[:40]}` is not a valid {kind}") from None

    def _error(self, where: yaml.Node | yaml.Event, problem: str) -> StressError:
        return StressError(f"{self._document.path}, line {_line(where)}: {problem}")


def _line(where: yaml.Node | yaml.Event) -> int:
    return where.start_mark.line + 1 if where.start_mark else 1


def _syntax_error(path: Path, text: str, error: yaml.MarkedYAMLError) -> StressError:
    line = error.problem_mark.line if error.problem_mark else 0
    source = "".join(text.split("\n")[line : line + 1])
    fix = "use spaces, not tabs" if "\t" in source else fix_for_pasted(source)
    fix = fix or "check the indentation, and quote text that has `: ` or `{` in it"
    if error.context_mark and error.context_mark.line != line:
        fix += f" ({error.context} from line {error.context_mark.line + 1})"
    return StressError(f"{path}, line {line + 1}: not valid YAML: {error.problem}; {fix}")
