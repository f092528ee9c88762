"""What a run was asked to do, checked in full before anything starts."""

import argparse
import math
import os
import re
import secrets
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

from stress import shipped
from stress.config import pytest_files
from stress.config.costs import Costs, costs_of_run, shipped_costs
from stress.config.kind_config import load_kind_config
from stress.config.kubeconfig import Kubeconfig, load_kubeconfig
from stress.config.options import BY_NAME, OPTIONS, is_among
from stress.config.userfile import suggest
from stress.errors import StressError
from stress.observer.protocol import DEFAULT_RATES
from stress.quantity import millicores, whole_number
from stress.targets.loading import is_builtin, load_target
from stress.targets.target import Target
from stress.targets.values import IMAGE_PATTERN

if TYPE_CHECKING:
    import pytest

CpuMode = Literal["cpuset", "quota"]
# What a cluster may lack.
Ability = Literal["node_access", "cgroups", "scheduling_holds", "proxy"]
WorkloadName = Literal["light", "kubernetes"]
Value = TypeVar("Value")

DEFAULT_CPUS = 2
DEFAULT_SOAK_S = 120.0
HIGHEST_RATE = 5000
GIT_PREFIX = "git:"
ETCD_RELEASES = {"3.5": "v3.5.37", "3.6": "v3.6.18", "3.7": "v3.7.5"}
KIND_ONLY = ("cpus", "cpu-mode", "clusters", "node-image", "kind-config", "keep", "reuse")
# No file or variable may aim a run at a cluster.
TYPED_ONLY = ("kubeconfig", "context")

_REGISTRY = re.compile(
    r"(?P<host>[A-Za-z0-9][A-Za-z0-9.-]*(:[0-9]+)?)(/[a-z0-9]+([._-]+[a-z0-9]+)*)*"
)


@dataclass(frozen=True)
class ExistingCluster:
    kubeconfig: Kubeconfig
    registry: str


@dataclass(frozen=True, kw_only=True)
class Settings:
    cpus: float
    cpu_mode: CpuMode
    target: Target
    operator_image: str | None
    operator_args: tuple[str, ...]
    profile: str | None
    etcd_version: str | None
    seed: int
    node_image: str | None
    kind_config: dict[str, Any]
    keep: bool
    reuse: bool
    reports: Path
    tier2_slots: int
    allow_inconclusive: bool
    shard: tuple[int, int] | None
    clusters: int = 1  # of kind; each has `cpus`
    cluster_number: int = 0  # the one to start, which decides its cores
    proxy: bool = True
    soak_s: float = DEFAULT_SOAK_S
    workload: WorkloadName = "light"
    rate: int = DEFAULT_RATES["light"]
    tls: bool = False  # if so, `target` has it already
    upgrade_from: str | None = None
    upgrade_from_manifests: Path | None = None
    costs: Costs = field(default_factory=dict, repr=False)
    costed_run: Path | None = None  # where they are from, if they are not the shipped ones
    admits_by_cost: bool = False  # if not, tier 2 has `tier2_slots`
    existing: ExistingCluster | None = None  # with one, the options for kind have no effect
    # Where the target, the manifests and the kind config came from, by option, if they were given.
    sources: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def from_pytest(cls, config: "pytest.Config") -> Self:
        import pytest  # here, so that the command line does not pay for it

        file = config.inipath
        stored = pytest_files.read_options(file) if file and file.is_file() else {}
        for option in OPTIONS:
            # [tool.pytest] keeps TOML's types, and pytest then refuses a number for a string.
            with suppress(TypeError, pytest.UsageError):
                if (value := config.getini(option.key)) is not None:
                    stored[option.key] = value
        typed = vars(config.option)
        for option in map(BY_NAME.__getitem__, TYPED_ONLY):
            if typed.get(option.key) and not is_among(option.flag, config.invocation_params.args):
                raise _not_typed(f"{option.flag} in addopts or PYTEST_ADDOPTS", option.flag)
        given = _Given(typed, config.invocation_params.dir, stored, file)
        if given.read("target", str) is None and not config.option.inifilename:
            pytest_files.refuse_overlooked_target(given.folder, file)
        shard = given.read("shard", _shard)
        if shard and shard[1] > 1 and (typed.get("lf") or typed.get("stepwise")):
            raise StressError(
                "--lf and --sw would move scenarios between shards: leave out --stress-shard"
            )
        settings = cls._from(given)
        workers = typed.get("numprocesses") or len(typed.get("tx") or ()) or 1
        is_known = isinstance(workers, int) and not hasattr(config, "workerinput")
        if is_known and workers < settings.clusters and not typed.get("collectonly"):
            raise StressError(
                f"{settings.clusters} clusters need a pytest worker each, and work best with "
                f"several: add -n {4 * settings.clusters}"
            )
        return settings

    @classmethod
    def from_args(cls, namespace: argparse.Namespace) -> Self:
        """Take what was not typed from the file that pytest would read here."""
        file = pytest_files.find(Path.cwd())
        stored = pytest_files.read_options(file) if file else {}
        given = _Given(vars(namespace), Path.cwd(), stored, file)
        if given.read("target", str) is None:
            pytest_files.refuse_overlooked_target(given.folder, file)
        return cls._from(given.without_stored(("clusters",)))  # only pytest runs several

    def target_line(self) -> str:
        source = self.sources.get("target", "the default")
        named = "" if source == self.target.name else f" ({source})"
        image = f", image {self.operator_image}" if self.operator_image else ""
        return f"target {self.target.name}{named}{image}"

    def rerun_args(self) -> list[str]:
        """Flags that test the same thing again, less those for what runs and what stays."""
        where: dict[str, object] = {
            "cpus": f"{self.cpus:g}",
            "cpu-mode": None if self.cpu_mode == _default_mode(self.cpus) else self.cpu_mode,
        }
        if self.existing:
            file, registry = self.existing.kubeconfig, self.existing.registry
            where = {"kubeconfig": file.path, "context": file.context, "registry": registry}
        values = {
            **where,
            **self.sources,
            "operator-image": self.operator_image,
            "profile": self.profile,
            "etcd-version": self.etcd_version,
            "node-image": self.node_image,
            "tier2-slots": None if self.tier2_slots == _slots(self.cpus) else self.tier2_slots,
            "soak": None if self.soak_s == DEFAULT_SOAK_S else f"{self.soak_s:.10g}s",
            "workload": None if self.workload == "light" else self.workload,
            "rate": None if self.rate == DEFAULT_RATES[self.workload] else self.rate,
            "upgrade-from": self.upgrade_from,
            "upgrade-from-manifests": self.upgrade_from_manifests,
            "seed": self.seed,
        }
        pairs = [*values.items(), *(("operator-arg", arg) for arg in self.operator_args)]
        flags = [f"{BY_NAME[name].flag}={value}" for name, value in pairs if value is not None]
        switches = {"tls": self.tls, "no-proxy": not self.proxy}
        return [*flags, *(BY_NAME[name].flag for name, is_on in switches.items() if is_on)]

    @classmethod
    def _from(cls, given: "_Given") -> Self:
        if existing := _existing_cluster(given):
            given = given.without_stored(KIND_ONLY)
        clusters = given.read("clusters", whole_number) or 1
        usual_cpus = max(1, min(DEFAULT_CPUS, available_cores() // clusters))
        cpus = given.read("cpus", _cpus) or float(usual_cpus)
        _refuse_shared_cores(clusters, cpus)
        image = given.read("operator-image", _image)
        target, sources = _target(given, image)
        if kind_file := given.path("kind-config"):
            sources["kind-config"] = str(kind_file)
        seed = given.read("seed", lambda text: whole_number(text, least=0))
        workload = given.read("workload", _workload) or "light"
        rate = given.read("rate", lambda text: whole_number(text, most=HIGHEST_RATE))
        if tls := bool(given.read("tls", _switch)):
            target = target.with_tls()
        upgrade_from, earlier_manifests = _earlier_release(given, target, bool(existing))
        slots, costed_run = given.read("tier2-slots", whole_number), given.path("costs")
        # Another operator or load may need far more CPU than the shipped costs say.
        is_as_shipped = target.name == "reference" and workload == "light" and not (rate or tls)
        return cls(
            cpus=cpus,
            clusters=clusters,
            cpu_mode=given.read("cpu-mode", lambda text: _mode(text, cpus)) or _default_mode(cpus),
            target=target,
            operator_image=image,
            operator_args=given.texts("operator-arg"),
            profile=given.read("profile", lambda text: _profile(text, target)),
            etcd_version=given.read("etcd-version", normalise_etcd_version),
            seed=secrets.randbelow(2**32) if seed is None else seed,
            node_image=given.read("node-image", _image),
            kind_config=load_kind_config(kind_file or shipped.path("kind-config.yaml")),
            keep=bool(given.read("keep", _switch)),
            reuse=bool(given.read("reuse", _switch)),
            reports=_writable(given.path("reports") or given.folder / "reports"),
            tier2_slots=slots or _slots(cpus),
            costs=costs_of_run(costed_run) if costed_run else shipped_costs(),
            costed_run=costed_run,
            admits_by_cost=not (slots or existing) and bool(costed_run or is_as_shipped),
            allow_inconclusive=bool(given.read("allow-inconclusive", _switch)),
            shard=given.read("shard", _shard),
            proxy=not given.read("no-proxy", _switch),
            soak_s=given.read("soak", _seconds) or DEFAULT_SOAK_S,
            workload=workload,
            rate=rate or DEFAULT_RATES[workload],
            tls=tls,
            upgrade_from=upgrade_from,
            upgrade_from_manifests=earlier_manifests,
            existing=existing,
            sources=sources,
        )


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def normalise_etcd_version(text: str) -> str:
    number = text.lower().removeprefix("v")
    if number in ETCD_RELEASES:
        return ETCD_RELEASES[number]
    if not re.fullmatch(r"3(\.(0|[1-9][0-9]*)){2}", number):
        raise ValueError(f"write {' or '.join(ETCD_RELEASES)}, or a full release like v3.5.16")
    return f"v{number}"


@dataclass(frozen=True)
class _Given:
    """Raw values: those typed in `folder` win over those stored in `file`."""

    typed: Mapping[str, Any]
    folder: Path
    stored: Mapping[str, Any]
    file: Path | None

    def read(self, name: str, parse: Callable[[str], Value]) -> Value | None:
        value, origin, _ = self._find(name)
        if value is None:
            return None
        if isinstance(value, list | dict):
            raise StressError(f"{origin}: expected one value, found {value}")
        text = str(value).strip()
        if not text:
            raise StressError(f"{origin} is empty: give it a value, or leave it out")
        try:
            return parse(text)
        except (ValueError, OSError) as error:
            raise StressError(f"{origin} is `{text}`: {error}") from None

    def path(self, name: str) -> Path | None:
        folder = self._find(name)[2]
        return self.read(name, lambda text: _absolute(folder, text))

    def texts(self, name: str) -> tuple[str, ...]:
        value, origin, _ = self._find(name)
        items = value.splitlines() if isinstance(value, str) else value or []
        if not isinstance(items, list | tuple) or not all(isinstance(i, str) for i in items):
            raise StressError(f'{origin}: expected a list of strings, like ["--debounce=1s"]')
        return tuple(items)

    def is_typed(self, name: str) -> bool:
        return self.typed.get(BY_NAME[name].key) is not None

    def without_stored(self, names: tuple[str, ...]) -> Self:
        return replace(self, stored={**self.stored, **{BY_NAME[name].key: None for name in names}})

    def _find(self, name: str) -> tuple[Any, str, Path]:
        option = BY_NAME[name]
        if self.typed.get(option.key) is not None:
            return self.typed[option.key], option.flag, self.folder
        if self.file is None:
            return self.stored.get(option.key), option.key, self.folder
        return self.stored.get(option.key), f"{option.key} in {self.file}", self.file.parent


def _target(given: _Given, image: str | None) -> tuple[Target, dict[str, str]]:
    sources = {}
    name = given.read("target", str)
    if name is None or is_builtin(name):
        target = load_target(name or "reference")
        if name:
            sources["target"] = target.name
    else:
        file = given.path("target")
        # A word that names no file is more likely a misspelt built-in.
        sources["target"] = str(file) if file and (file.suffix or file.exists()) else name
        target = load_target(sources["target"])
    if not target.operator and (image or given.texts("operator-arg")):
        flag = BY_NAME["operator-image" if image else "operator-arg"].flag
        raise StressError(f"{target.lacks_operator()}: leave out {flag}")
    if image:
        target = target.with_image(image)
    if manifests := given.path("operator-manifests"):
        target = target.with_manifests(manifests)
        sources["operator-manifests"] = str(manifests)
        if misfit := target.misfit_of_install():
            raise StressError(f"{manifests} does not fit the target {target.name}: {misfit}")
    missing = []
    if target.operator and not (target.operator.image or target.operator.build):
        missing.append("--stress-operator-image=IMAGE")
    if target.install.is_empty:
        missing.append("--stress-operator-manifests=PATH (a file, folder, kustomization or chart)")
    if missing:
        raise StressError(f"the target {target.name} needs {' and '.join(missing)}")
    return target, sources


def _earlier_release(
    given: _Given, target: Target, on_existing: bool
) -> tuple[str | None, Path | None]:
    def release(text: str) -> str:
        if reason := target.lacks_operator():
            raise ValueError(reason)
        if on_existing:
            raise ValueError("an upgrade replaces CRDs, so it runs only on kind")
        if not text.startswith(GIT_PREFIX):
            return _image(text)
        if target.name != "reference" or not re.fullmatch(r"git:\w[\w./~^-]*", text, re.ASCII):
            raise ValueError("give an image; only the reference operator is built from git:COMMIT")
        return text

    earlier, manifests = given.read("upgrade-from", release), given.path("upgrade-from-manifests")
    if manifests and not earlier:
        raise StressError("--stress-upgrade-from-manifests needs --stress-upgrade-from=IMAGE")
    if manifests:
        target.with_manifests(manifests)  # refuses a path that holds none
    return earlier, manifests


def _existing_cluster(given: _Given) -> ExistingCluster | None:
    for option in map(BY_NAME.__getitem__, TYPED_ONLY):
        if given.stored.get(option.key) is not None:
            raise _not_typed(f"{option.key} in {given.file or 'the ini options'}", option.flag)
    path = given.path("kubeconfig")
    if not path:
        if stray := next(filter(given.is_typed, ("context", "registry")), None):
            raise StressError(f"{BY_NAME[stray].flag} needs --stress-kubeconfig=FILE")
        return None
    if flags := [BY_NAME[name].flag for name in KIND_ONLY if given.is_typed(name)]:
        raise StressError(
            f"--stress-kubeconfig runs on a cluster as it is: leave out {' and '.join(flags)}, "
            "which only a kind cluster of the harness's own can follow"
        )
    kubeconfig = load_kubeconfig(path, given.read("context", str))
    registry = given.read("registry", _registry)
    if not registry:
        raise StressError(
            "--stress-kubeconfig needs --stress-registry=HOST[/PATH]: a registry that "
            "`docker push` can write to and the cluster's nodes can pull from"
        )
    return ExistingCluster(kubeconfig, registry)


def _not_typed(origin: str, flag: str) -> StressError:
    return StressError(
        f"{origin} would choose a cluster unseen: remove it, and type {flag} on the command line"
    )


def _registry(text: str) -> str:
    match = _REGISTRY.fullmatch(text.rstrip("/"))
    # Docker would take any other first word for an account on its own hub.
    if not match or not (match["host"] == "localhost" or re.search("[.:]", match["host"])):
        raise ValueError("write a host and a lower-case path, like registry.example.com/team")
    return match[0]


def _absolute(folder: Path, text: str) -> Path:
    try:
        path = (folder / Path(text).expanduser()).resolve()
    except RuntimeError as error:  # an unknown ~user, or a loop of links
        raise ValueError(str(error)) from None
    with suppress(FileNotFoundError, NotADirectoryError):
        path.stat()  # raises for a name that is too long, or a folder that is closed to us
    return path


def _cpus(text: str) -> float:
    try:
        cpus = millicores(text) / 1000
    except ValueError:
        cpus = 0
    if cpus < 0.01:  # the kernel's smallest quota
        raise ValueError("write a number of cores from 0.01 up, like 2, 1.5 or 1500m")
    if cpus > (cores := available_cores()):
        raise ValueError(f"only {cores} available here; ask for {cores} or fewer cores")
    return cpus


def _refuse_shared_cores(clusters: int, cpus: float) -> None:
    if (needed := clusters * math.ceil(cpus)) > (cores := available_cores()):
        raise StressError(
            f"{clusters} clusters need {needed} cores, so that none shares one, and there are "
            f"{cores} here: lower --stress-clusters or --stress-cpus"
        )


def _default_mode(cpus: float) -> CpuMode:
    return "cpuset" if cpus == int(cpus) else "quota"


def _slots(cpus: float) -> int:
    return max(1, int(cpus // 2))


def _mode(text: str, cpus: float) -> CpuMode:
    if text.lower() == "quota":
        return "quota"
    if text.lower() != "cpuset":
        raise ValueError(suggest(text, ("cpuset", "quota")))
    if cpus != int(cpus):
        raise ValueError(f"a cpuset holds whole cores, not {cpus:g}; use quota")
    return "cpuset"


def _profile(text: str, target: Target) -> str:
    if target.profiles is None:
        raise ValueError(f"the target {target.name} has no profiles")
    names = list(target.profiles.election_timeouts_ms)
    for name in [text] if text in names else names:
        if name.casefold() == text.casefold():
            return name
    raise ValueError(f"the target {target.name} has no such profile; {suggest(text, names)}")


def _workload(text: str) -> WorkloadName:
    if text.lower() not in DEFAULT_RATES:
        raise ValueError(suggest(text, DEFAULT_RATES))
    return "kubernetes" if text.lower() == "kubernetes" else "light"


def _image(text: str) -> str:
    if not re.fullmatch(IMAGE_PATTERN, text, re.ASCII):
        raise ValueError("write an image like my-operator:dev")
    return text


def _switch(text: str) -> bool:
    if text.lower() not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError("write true or false")
    return text.lower() in ("true", "yes", "on", "1")


def _seconds(text: str) -> float:
    match = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) *(s|m|min|h|d)", text.lower())
    if not match or not float(match[1]):
        raise ValueError("write a length of time with its unit, like 90s, 30m or 8h")
    return float(match[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86400}[match[2][0]]


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,6}) */ *([0-9]{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ValueError("write I/N with I from 1 to N, like 2/3")
    return int(match[1]), int(match[2])


def _writable(folder: Path) -> Path:
    """Nothing is created yet, so that a refused run leaves no trace."""
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        raise StressError(
            f"cannot write reports to {folder}: {existing} is not a writable folder; "
            "choose another with --stress-reports"
        )
    return folder
