"""Writes a schedule as a pytest scenario, which makes the calls that `replay` makes."""

import json
import re
from collections.abc import Iterable, Mapping

from stress.explore.fairness import features_needed
from stress.explore.schedule import Schedule, keys_of
from stress.report.wording import one_line


def as_pytest(schedule: Schedule, check: str, remark: str) -> str:
    actions = dict.fromkeys(step.do for step in schedule.steps)
    name = "_".join(
        re.findall("[a-z0-9]+", f"test {check} holds after {' '.join(actions)}".lower())
    )
    operator = ["operator"] if any(step.strikes_operator for step in schedule.steps) else []
    lease = ["operator.lease"] if "cut_off_operator" in actions else []
    keywords = {
        "keys": operator + lease,
        "sizes": schedule.sizes(),
        "etcd": schedule.versions(),
        "proxy": any(step.needs_proxy for step in schedule.steps),
    }
    needs = _arguments(features_needed(schedule), {key: v for key, v in keywords.items() if v})
    lines = ["import pytest", "", "from stress.explore import Player", "", "", "@pytest.mark.alone"]
    lines.append(f"@pytest.mark.needs({needs})")
    lines += [f"def {name}(etcd):", f"    # {one_line(remark)}"]
    lines.append(f"    play = Player(etcd, {_arguments([], keys_of(schedule.start))})")
    for step in schedule.steps:
        keys = keys_of(step)
        lines.append(f"    play.do({_arguments([keys.pop('do')], keys)})")
    return "\n".join([*lines, "    play.require_every_step()", ""])


def _arguments(values: Iterable[object], keywords: Mapping[str, object]) -> str:
    named = (f"{key}={_literal(value)}" for key, value in keywords.items())
    return ", ".join([*map(_literal, values), *named])


def _literal(value: object) -> str:
    """In double quotes, where JSON and Python spell text alike."""
    if isinstance(value, list):
        return f"[{_arguments(value, {})}]"
    return json.dumps(value) if isinstance(value, str) and value.isascii() else ascii(value)
