"""What a file holds, checked against a model, with each mistake named by its line and key."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from stress.config.userfile.spelling import Conformer, Location
from stress.errors import StressError

Model = TypeVar("Model", bound=BaseModel)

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
        conformer = Conformer(self, any_case)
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
