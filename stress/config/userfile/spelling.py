"""Keys and choices as a person spelled them, matched to those that a model has."""

import difflib
import re
from collections.abc import Iterable
from pathlib import Path
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel

if TYPE_CHECKING:
    from stress.config.userfile.document import Document

Location = tuple[str | int, ...]


def suggest(word: str, choices: Iterable[str]) -> str:
    """The likely fix for a word that is not one of the choices."""
    by_fold = {_fold(choice): choice for choice in choices}
    if close := difflib.get_close_matches(_fold(word), by_fold, n=1, cutoff=0.7):
        return f"did you mean `{by_fold[close[0]]}`?"
    return f"use one of {', '.join(by_fold.values())}"


class Conformer:
    """Respells keys and choices as a model has them, and refuses those that it lacks.

    `written` is a location in the file's spelling, and `spelled` the same in the model's.
    """

    def __init__(self, document: "Document", any_case: bool) -> None:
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
