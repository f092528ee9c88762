"""Every option, once, for pytest and for the command line.

Each pytest run imports this, so it stays cheap. `stress.config.settings` gives values meaning.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import argparse
    from collections.abc import Iterable

    import pytest

RUN_PLUGIN = "pytest_etcd_stress.run"  # loaded only by `etcd-stress run`


class Option(NamedTuple):
    name: str
    metavar: str  # empty for a switch
    help: str
    repeats: bool = False

    @property
    def flag(self) -> str:
        return f"--stress-{self.name}"

    @property
    def key(self) -> str:
        """Its name in pytest's config file, and in a parsed command line."""
        return f"stress_{self.name.replace('-', '_')}"


OPTIONS = (
    Option("cpus", "N", "the cluster's CPU budget, like 2 or 1500m (default: 2, or all if fewer)"),
    Option("cpu-mode", "MODE", "cpuset or quota (default: cpuset, or quota for a fraction)"),
    Option("clusters", "N", "kind clusters to run at once, each on its own --stress-cpus cores"),
    Option("target", "NAME|FILE", "reference (the default), etcd-io, cozystack, druid, or a file"),
    Option("operator-image", "IMAGE", "the operator's image, in place of the target's"),
    Option(
        "operator-manifests",
        "PATH",
        "the operator's manifests, kustomization or Helm chart, in place of the target's",
    ),
    Option(
        "operator-arg",
        "ARG",
        "one more argument for the operator; repeatable: --stress-operator-arg=--debounce=1s",
        repeats=True,
    ),
    Option("profile", "NAME", "the tuning profile of every etcd cluster, one of the target's"),
    Option("etcd-version", "VERSION", "the etcd release, like 3.6 or v3.5.16"),
    Option("workload", "NAME", "what clients do: light (the default), or kubernetes"),
    Option("rate", "N", "the workload's requests a second to each cluster (default: 4, or 50)"),
    Option("tls", "", "give every cluster TLS, as the target's `tls` section says"),
    Option(
        "upgrade-from",
        "IMAGE|git:REV",
        "an earlier release of the operator, for the scenarios that upgrade it",
    ),
    Option(
        "upgrade-from-manifests", "PATH", "that release's manifests (default: the present ones)"
    ),
    Option("seed", "N", "the seed of every random choice (default: a random one)"),
    Option("node-image", "IMAGE", "the image of kind's nodes"),
    Option("kind-config", "FILE", "kind's cluster config (default: one node)"),
    Option("no-proxy", "", "let the operator call the API server directly, unseen and undisturbed"),
    Option("soak", "TIME", "how long one scenario rests, like 90s, 30m or 8h (default: 2m)"),
    Option("keep", "", "leave the cluster running afterwards"),
    Option("reuse", "", "run on a cluster that was kept"),
    Option("kubeconfig", "FILE", "run on the existing cluster that this file names, not on kind"),
    Option("context", "NAME", "the context in --stress-kubeconfig (default: its current one)"),
    Option("registry", "HOST[/PATH]", "where to push the images that an existing cluster pulls"),
    Option("reports", "DIR", "where runs are recorded (default: ./reports)"),
    Option("costs", "RUN", "an earlier run, whose times and CPU plan this one"),
    Option("tier2-slots", "N", "tier 2 scenarios at once (default: as their CPU allows)"),
    Option("allow-inconclusive", "", "exit with 0 if none failed and at least one passed"),
    Option("shard", "I/N", "run only part I of N of the scenarios, counted from 1"),
)
BY_NAME = {option.name: option for option in OPTIONS}


def add_to_pytest(parser: pytest.Parser) -> None:
    group = parser.getgroup("etcd-stress", "stress tests for etcd operators")
    for option in OPTIONS:
        group.addoption(option.flag, **_keywords(option))
        text = f"the default for {option.flag}"
        if option.repeats:
            parser.addini(option.key, text, type="linelist", default=None)
        else:
            parser.addini(option.key, text, default=None)


def add_to_argparse(parser: argparse.ArgumentParser, names: Iterable[str] | None = None) -> None:
    """Add the named options, or all. Each answers to both `--cpus` and `--stress-cpus`."""
    for name in BY_NAME if names is None else names:
        option = BY_NAME[name]
        parser.add_argument(f"--{option.name}", option.flag, **_keywords(option))


def join_path_values(args: Iterable[str]) -> list[str]:
    """Write `--stress-x PATH` as `--stress-x=PATH`, where that path exists."""
    takes_value = {option.flag for option in OPTIONS if option.metavar}
    joined: list[str] = []
    for arg in args:
        if joined and joined[-1] in takes_value and os.path.exists(arg):  # noqa: PTH110
            joined[-1] += f"={arg}"
        else:
            joined.append(arg)
    return joined


def is_among(flag: str, args: Iterable[str]) -> bool:
    return any(arg.partition("=")[0] == flag for arg in args)


def _keywords(option: Option) -> dict[str, Any]:
    # None marks an option that was not typed, so that the config file can supply it.
    keywords = {"dest": option.key, "default": None, "help": option.help, "action": "store_true"}
    if option.metavar:
        keywords.update(action="append" if option.repeats else "store", metavar=option.metavar)
    return keywords
