"""What the API proxy costs a call, the observer and a growing cluster. Run: pytest bench"""

import json
import statistics

import pytest

from bench.test_operator_speed import remove
from stress.clients.kube import SERVICE_ACCOUNTS, SERVICES
from stress.cluster import deploy, proxying
from stress.cluster.kind.observer_container import container_name
from stress.record.events import ApiCall, Usage

pytestmark = [pytest.mark.alone, pytest.mark.needs(proxy=True, node_access=True)]

PAIRS = 3
MOST_ADDED_MS = 3.0
MOST_CORES = 0.03
MOST_SLOWDOWN = 1.03
# It alternates between the two ways, with the operator's token, on a connection for each.
TIME_CALLS = """
import http.client, json, os, ssl, statistics, sys, time
address, path, *ports = sys.argv[1:]
tls = ssl.create_default_context(cafile="/proxy/ca.crt")
tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
ways = [http.client.HTTPSConnection(address, int(port), context=tls) for port in ports]
times = [[] for _ in ways]
for _ in range(500):
    for way, taken in zip(ways, times):
        time.sleep(0.005)
        began = time.perf_counter()
        way.request("GET", path, headers={"Authorization": "Bearer " + os.environ["TOKEN"]})
        reply = way.getresponse()
        assert reply.read() and reply.status == 200, reply.status
        taken.append(time.perf_counter() - began)
print(json.dumps([statistics.median(each) * 1000 for each in times]))
"""


def test_time_added_to_a_call(etcd):
    testbed, cluster = etcd.context.testbed, etcd.create(3)
    *_, namespace, account = proxying.account_of(testbed.deployment, etcd.target).split(":")
    asking = SERVICE_ACCOUNTS.path(namespace, account, "token")
    token = testbed.kube.request("POST", asking, {"spec": {}})["status"]["token"]
    path = etcd.context.resource_kind.path(etcd.context.namespace, cluster.name)
    container = testbed.engine.client.containers.get(container_name(testbed.name))
    words = [testbed.nodes[0].address, path, "6443", str(proxying.PROXY_PORT)]
    status, said = container.exec_run(
        ["python3", "-c", TIME_CALLS, *words], environment={"TOKEN": token}
    )
    etcd.presume(status == 0, f"the calls can be timed: {said[-300:]}")
    direct, proxied = json.loads(said)
    detail = f"{proxied:.2f} ms against {direct:.2f}: {proxied - direct:.2f} ms more"
    etcd.expect("added-time", proxied - direct <= MOST_ADDED_MS, detail)


def test_churn_with_and_without_the_proxy(etcd):
    testbed = etcd.context.testbed
    service = testbed.kube.get(SERVICES, "default", "kubernetes")["spec"]["clusterIP"]
    direct = {proxying.HOST_VARIABLE: service, proxying.PORT_VARIABLE: "443"}

    def churn(is_proxied):
        """The seconds from 1 to 7, and the observer's cores on the way there and back."""
        variables = {} if is_proxied else direct
        deploy.reconfigure(testbed.kube, etcd.target, testbed.deployment, (), variables)
        cluster = etcd.create(1)
        began = etcd.now()
        cluster.scale(7)
        grown = etcd.now()
        cluster.scale(1)
        record = etcd.record()
        first, *_, last = (each for each in record.of(Usage) if each.t >= began)
        was_seen = any(call.t >= began for call in record.of(ApiCall))
        etcd.presume(was_seen == is_proxied, "the operator calls the way that it was told to")
        remove(etcd, cluster)
        return grown - began, (last.cpu_s["observer"] - first.cpu_s["observer"]) / (
            last.t - first.t
        )

    runs = {True: [], False: []}
    # It ends with the proxy, and changes the order so that a drift of the machine favours neither.
    for pair in reversed(range(PAIRS)):
        for is_proxied in (True, False) if pair % 2 else (False, True):
            runs[is_proxied].append(churn(is_proxied))
    (with_s, with_cores), (without_s, without_cores) = (
        map(statistics.median, zip(*runs[way], strict=True)) for way in (True, False)
    )
    ratio, cores = with_s / without_s, with_cores - without_cores
    detail = f"{with_s:.1f} s against {without_s:.1f}: {ratio:.3f} times"
    etcd.expect("speed", ratio <= MOST_SLOWDOWN, detail)
    detail = f"{cores:.1%} of a core ({with_cores:.1%} against {without_cores:.1%})"
    etcd.expect("cpu", cores < MOST_CORES, detail)
