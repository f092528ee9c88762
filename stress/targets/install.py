"""What installs the operator or, in a target with none, each cluster."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from stress import shipped
from stress.config.userfile import read_text
from stress.errors import StressError
from stress.targets.objects import MAX_BYTES
from stress.targets.templates import names_in
from stress.targets.values import Section

_SHIPPED = "shipped:"
_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")


def locate(path: Path, info: ValidationInfo) -> Path:
    if path.parts and path.parts[0].startswith(_SHIPPED):
        return shipped.path(path.parts[0].removeprefix(_SHIPPED)).joinpath(*path.parts[1:])
    if info.context is None:  # not from a file
        return path
    located = Path(os.path.realpath(info.context / os.path.expanduser(path)))  # noqa: PTH111
    if not os.path.exists(located):  # noqa: PTH110 (Path's versions raise on a bad name)
        raise ValueError(f"{located} does not exist; paths are relative to this file")
    return located


def chart_at(path: Path) -> Path | None:
    """What to give helm, if the path is a chart's folder, its Chart.yaml or its archive."""
    if path.name == "Chart.yaml":
        return path.parent
    is_archive = path.name.endswith((".tgz", ".tar.gz")) and path.is_file()
    return path if is_archive or (path / "Chart.yaml").is_file() else None


def _require_chart(path: Path) -> Path:
    if chart := chart_at(path):
        return chart
    raise ValueError(f"{path} is not a chart: name a folder with a Chart.yaml, or a .tgz")


LocalPath = Annotated[Path, AfterValidator(locate)]
Chart = Annotated[LocalPath, AfterValidator(_require_chart)]


class Helm(Section):
    chart: Chart | None = None  # without one, the user gives it
    values: dict[str, Any] = Field(default_factory=dict)


class Install(Section):
    manifests: list[LocalPath] = Field(default_factory=list)  # files and charts, once loaded
    kustomize: LocalPath | None = None
    helm: Helm | None = None

    @classmethod
    def from_path(cls, path: Path, values: dict[str, Any] | None = None) -> Self:
        """From a file of manifests, a folder of them, a kustomization, or a chart with values."""
        if not path.exists():
            raise StressError(f"{path} does not exist")
        if chart := chart_at(path):
            return cls(helm=Helm(chart=chart, values=values or {}))
        if folder := _kustomization(path):
            return cls(kustomize=folder)
        try:
            return cls(manifests=manifest_files(path))
        except ValueError as error:
            raise StressError(str(error)) from None

    @property
    def is_empty(self) -> bool:
        return not (self.manifests or self.kustomize or self.charts)

    @property
    def charts(self) -> list[Path]:
        listed = [path for path in self.manifests if chart_at(path)]
        return [*listed, self.helm.chart] if self.helm and self.helm.chart else listed

    @property
    def values(self) -> dict[str, Any]:
        return self.helm.values if self.helm else {}

    def placeholders(self) -> set[str]:
        """Those in its values and its plain files."""
        plain = [path for path in (*self.manifests, self.kustomize) if path and not chart_at(path)]
        return names_in(self.values).union(*map(_placeholders_under, plain))

    @field_validator("manifests")
    @classmethod
    def _expand_folders(cls, paths: list[Path]) -> list[Path]:
        expanded: list[Path] = []
        for path in paths:
            expanded += [chart] if (chart := chart_at(path)) else manifest_files(path)
        return expanded

    @field_validator("kustomize")
    @classmethod
    def _find_kustomization(cls, path: Path) -> Path:
        if folder := _kustomization(path):
            return folder
        raise ValueError(f"{path} has no kustomization.yaml; list plain files under `manifests`")


@lru_cache
def _placeholders_under(path: Path) -> set[str]:
    files = sorted(path.rglob("*.y*ml")) if path.is_dir() else [path]
    return names_in([read_text(file, MAX_BYTES) for file in files])


def _kustomization(path: Path) -> Path | None:
    if path.is_file():
        return path.parent if path.name in _KUSTOMIZATIONS else None
    return path if any((path / name).is_file() for name in _KUSTOMIZATIONS) else None


def manifest_files(path: Path) -> list[Path]:
    if _kustomization(path):
        raise ValueError(f"{path} is a kustomization; name it under `kustomize`")
    if chart_at(path):
        raise ValueError(f"{path} is a chart; only plain manifests go here")
    if not path.is_dir():
        return [path]
    files = sorted(file for file in path.glob("*") if file.suffix in (".yaml", ".yml", ".json"))
    if not files:
        raise ValueError(f"{path} holds no .yaml, .yml or .json file")
    return files
