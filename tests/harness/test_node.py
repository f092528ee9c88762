"""Commands in a node, whose container here is this machine's bash."""

import subprocess
from types import SimpleNamespace

import pytest

from stress.cluster.kind import cpu_budget, creation
from stress.cluster.node import Node
from stress.errors import StressError

BOOTED = b"[  OK  ] Reached target \x1b[0;1;39mmulti-user.target\x1b[0m - Multi-User System.\r\n"


def exec_run(command, demux):
    done = subprocess.run(command, capture_output=True)
    return done.returncode, (done.stdout or None, done.stderr or None)


NODE = Node(SimpleNamespace(name="node", exec_run=exec_run))


def test_a_warning_is_no_part_of_the_output():
    assert NODE.shell('echo DEPRECATION >&2; echo "$1"', "task 7") == "task 7\n"
    assert NODE.shell("true") == ""


def test_a_failure_shows_both_streams():
    with pytest.raises(StressError, match="on node failed: so far\nbroken\n"):
        NODE.shell("echo so far; echo broken >&2; exit 1")


@pytest.mark.parametrize(
    ("cgroup", "logs", "allowed"),
    [("1", [b""], True), ("2", [BOOTED, b"starting init"], False), ("2", [BOOTED] * 2, True)],
)
def test_on_cgroup_v2_nothing_enters_a_node_until_all_have_booted(cgroup, logs, allowed):
    engine = SimpleNamespace(client=SimpleNamespace(info=lambda: {"CgroupVersion": cgroup}))
    nodes = [Node(SimpleNamespace(logs=lambda log=log: log)) for log in logs]
    assert creation.may_enter(engine, nodes) is allowed


@pytest.mark.parametrize(
    ("siblings", "efficient", "said"),
    [
        (["2", "3"], None, None),
        ([], None, None),
        (["0,2", "1,3"], None, None),
        (["2-3", "2-3"], None, "2 threads of 1 core"),
        (["2", "3"], "3-7", "1 of 2 on efficiency cores"),
    ],
)
def test_cpus_that_are_less_than_whole_cores_are_named(tmp_path, siblings, efficient, said):
    files = {
        f"system/cpu/cpu{cpu}/topology/thread_siblings_list": text
        for cpu, text in enumerate(siblings, 2)
    }
    for name, text in (files | ({"cpu_atom/cpus": efficient} if efficient else {})).items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text + "\n")

    def shell(script, *cpus):
        if not cpus:
            return "2 2-3 max 100000"
        return NODE.shell(script.replace("/sys/devices", str(tmp_path)), *cpus)

    assert cpu_budget.caveat(SimpleNamespace(shell=shell)) == said
