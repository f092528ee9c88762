"""Placeholders and merges, on values that are already parsed."""

import re
from typing import Any

from pydantic import AfterValidator

from stress.config.userfile import suggest

_PLACEHOLDER = re.compile(r"\{(\w+|[\w-]+\.(?:crt|key))\}")


def fill(template: Any, /, **values: str) -> Any:
    """A copy with each named placeholder replaced, once. Other braces stay as they are."""
    if isinstance(template, str):
        return _PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), template)
    if isinstance(template, dict):
        return {fill(key, **values): fill(item, **values) for key, item in template.items()}
    if isinstance(template, list):
        return [fill(item, **values) for item in template]
    return template


def names_in(template: Any) -> set[str]:
    """The placeholders that it holds."""
    if isinstance(template, dict):
        return names_in([*template, *template.values()])
    if isinstance(template, list):
        return {name for item in template for name in names_in(item)}
    return set(_PLACEHOLDER.findall(template)) if isinstance(template, str) else set()


def image_values(image: str) -> dict[str, str]:
    """Charts ask for an image whole, or in two parts that they join with a colon."""
    name, at, digest = image.partition("@")
    tagged = ":" in name.rpartition("/")[2]
    repository, _, tag = name.rpartition(":") if tagged else (name, "", "latest")
    return {"image": image, "image_repository": repository, "image_tag": tag + at + digest}


def version_values(version: str) -> dict[str, str]:
    """Images and resources differ on the `v`, so there is a placeholder for each spelling."""
    bare = version.removeprefix("v")
    return {"version": f"v{bare}", "bare_version": bare}


def cluster_values(name: str, namespace: str, version: str, python_image: str) -> dict[str, str]:
    """The placeholders of `resource.base`."""
    where = {"name": name, "namespace": namespace}
    return {**where, **version_values(version), "python_image": python_image}


def placeholders(*allowed: str, required: bool = False) -> AfterValidator:
    """Refuse text with any other placeholder or, if one is required, with none."""
    choices = [f"{{{name}}}" for name in allowed]

    def check(text: str) -> str:
        found = [match[0] for match in _PLACEHOLDER.finditer(text)]
        for placeholder in found:
            if placeholder not in choices:
                raise ValueError(
                    f"{placeholder} means nothing here; {suggest(placeholder, choices)}"
                )
        if required and not found:
            raise ValueError(f"`{text}` must contain {' or '.join(choices)}")
        return text

    return AfterValidator(check)


def merge(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        both_mappings = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(base[key], value) if both_mappings else value
    return merged
