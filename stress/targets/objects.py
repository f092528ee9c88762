"""Kubernetes objects, as a user writes them in YAML."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from stress.config.userfile import read_text
from stress.errors import StressError

MAX_BYTES = 16 * 2**20  # a CRD that embeds a pod template takes half a MiB


class _Loader(yaml.SafeLoader):
    """Leaves dates and `=` as text, as Kubernetes does."""


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def read_objects(file: Path) -> list[dict[str, Any]]:
    return parse_objects(str(file), read_text(file, MAX_BYTES))


def parse_objects(source: str, text: str) -> list[dict[str, Any]]:
    try:
        documents = [document for document in yaml.load_all(text, _Loader) if document]
    except yaml.YAMLError as error:
        raise StressError(f"{source} is not valid YAML: {error}") from None
    return checked_objects(source, documents)


def checked_objects(source: str, documents: Iterable[Any]) -> list[dict[str, Any]]:
    objects = list(documents)
    for item in objects:
        if not isinstance(item, dict) or not {"apiVersion", "kind", "metadata"} <= set(item):
            raise StressError(
                f"{source} holds something that is not a Kubernetes object: "
                "each needs `apiVersion`, `kind` and `metadata`"
            )
        if not isinstance(item["metadata"], dict) or "name" not in item["metadata"]:
            raise StressError(f"{source} holds a {item['kind']} with no `metadata.name`")
        if not isinstance(item["metadata"]["name"], str):
            raise StressError(f"{source} holds a {item['kind']} whose name needs quotes")
    return objects


def title(item: dict[str, Any]) -> str:
    return f"{item['kind']}/{item['metadata']['name']}"
