"""The kinds of value that a target's sections are made of."""

import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from stress.observer import paths


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def shaped(pattern: str, description: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(f"{text!r} is not {description}")
        return text

    return AfterValidator(check)


def _path(text: str) -> str:
    paths.parse(text)
    return text


IMAGE_PATTERN = r"[A-Za-z0-9][\w.:/@-]*"
_NAME = r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?"
_NAME_IS = "a Kubernetes name: use lower-case letters, digits, `-` and `.`"

Text = Annotated[str, shaped(r"(?s).*\S.*", "allowed: it is empty")]
Name = Annotated[str, shaped(_NAME, _NAME_IS)]
OptionalName = Annotated[str, shaped(f"({_NAME})?", _NAME_IS)]
DottedPath = Annotated[str, AfterValidator(_path)]
OptionalDottedPath = Annotated[str, AfterValidator(lambda text: text and _path(text))]
Image = Annotated[str, shaped(IMAGE_PATTERN, "an image, like my-operator:dev")]
OptionalImage = Annotated[str, shaped(f"({IMAGE_PATTERN})?", "an image, like my-operator:dev")]
Port = Annotated[int, Field(ge=1, le=65535)]
Positive = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(ge=1)]
