"""Verbs on pods that are not built like the reference operator's."""

import time

import pytest

from stress.clients.kube import PODS
from stress.scenario import processes
from stress.scenario.scheduling import hold_successors

pytestmark = pytest.mark.tier1

WRAPPER = """
import os, subprocess, sys
os.makedirs("/tmp/member/snap")
child = "import time; db = open('/tmp/member/snap/db', 'w'); time.sleep(600)"
subprocess.run([sys.executable, "-c", child])
"""


def pod(name, script):
    container = {"name": "main", "image": "{python_image}", "command": ["python3", "-c", script]}
    spec = {"containers": [container], "terminationGracePeriodSeconds": 0}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}


@pytest.mark.needs(node_access=True)
def test_pause_reaches_the_process_that_has_the_database_and_not_its_wrapper(etcd):
    context = etcd.context
    etcd.apply(pod("wrapped", WRAPPER))
    inner = processes.find_etcd(context.testbed, context.namespace, ["wrapped"], "main")
    inner.stop()
    outer = etcd.processes(["wrapped"], "main")
    states = [each.run('state "$1"').strip() for each in (inner, outer)]
    etcd.expect("paused", states == ["T", "S"], f"the child and its wrapper are in {states}")


@pytest.mark.needs(scheduling_holds=True)
def test_successor_with_a_new_name_is_held_and_a_bystander_is_not(etcd):
    kube, namespace = etcd.context.kube, etcd.context.namespace
    idle = "import time; time.sleep(600)"

    def node_of(name):
        return kube.get(PODS, namespace, name)["spec"].get("nodeName")

    etcd.apply(pod("victim", idle), pod("bystander", idle))
    release = hold_successors(etcd.context, ["victim"])
    kube.delete(PODS, namespace, "bystander", grace_s=0)
    etcd.eventually(
        "gone", "the bystander goes", lambda: not kube.get(PODS, namespace, "bystander")
    )
    etcd.apply(pod("successor", idle), pod("bystander", idle))
    etcd.eventually("spared", "the bystander gets a node again", lambda: node_of("bystander"))
    time.sleep(1)
    etcd.expect("held", not node_of("successor"), f"its node is {node_of('successor')}")
    release()
    etcd.eventually("released", "the successor gets a node", lambda: node_of("successor"))
