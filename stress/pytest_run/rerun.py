"""The command that runs one scenario again, from the folder where the run was started."""

import shlex
from collections.abc import Sequence

import pytest

from stress import shipped
from stress.config.options import RUN_PLUGIN


def rerun_command(item: pytest.Item, flags: Sequence[str]) -> str:
    config, tiers = item.config, shipped.path("tiers")
    here = config.invocation_params.dir
    path = item.path.relative_to(here) if item.path.is_relative_to(here) else item.path
    words = ["pytest"]
    if config.pluginmanager.has_plugin(RUN_PLUGIN):
        words = ["etcd-stress", "run"]
        if item.path.is_relative_to(tiers):
            by_id = item.path.relative_to(tiers.parent)
            path = path if (here / by_id).exists() else by_id
    words.append(f"{path}::{item.nodeid.partition('::')[2]}")
    if config.option.inifilename:
        words += ["-c", config.option.inifilename]
    # Without the plugin that holds a user's check, its failure would come back as a pass.
    for plugin in dict.fromkeys(config.option.plugins):
        if plugin != RUN_PLUGIN:
            words += ["-p", plugin]
    return shlex.join([*words, *flags])
