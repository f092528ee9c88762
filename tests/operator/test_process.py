"""The real process, against a local server that knows only of an empty cluster and a Lease."""

import asyncio
import json
import socket
import sys

import aiohttp
from aiohttp import web

from stress.operator.runtime.endpoints import serving
from tests.operator.fakes import CHART, until


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def test_it_leads_serves_probes_and_metrics_and_releases_its_lease_on_sigterm(tmp_path):
    api, metrics, health = free_ports(3)
    leases, watches = [], []
    kubeconfig = tmp_path / "kubeconfig"
    config = {
        "current-context": "x",
        "contexts": [{"name": "x", "context": {"cluster": "x", "user": "x"}}],
        "clusters": [{"name": "x", "cluster": {"server": f"http://127.0.0.1:{api}"}}],
        "users": [{"name": "x", "user": {}}],
    }
    kubeconfig.write_text(json.dumps(config))

    async def answer(request):
        if "leases" in request.path:
            if request.method != "GET":
                leases.append(await request.json())
            return web.json_response(leases[-1]) if leases else web.Response(status=404)
        if "watch" in request.query:
            watches.append(request.path)
            return web.Response()
        return web.json_response({"items": [], "metadata": {"resourceVersion": "1"}})

    async def fetch(port, path):
        url = f"http://127.0.0.1:{port}{path}"
        async with aiohttp.request("GET", url, raise_for_status=True) as response:
            return await response.text()

    async def story():
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", answer)
        async with serving(app, ("127.0.0.1", api)):
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-m", "stress.operator", f"--kubeconfig={kubeconfig}"),
                f"--metrics-bind-address=127.0.0.1:{metrics}",
                f"--health-probe-bind-address=127.0.0.1:{health}",
                env={"POD_NAME": "me", "MAX_CONCURRENT_RECONCILES": "2"},
                cwd=CHART.parents[1],
                stderr=asyncio.subprocess.PIPE,
            )
            try:
                await until(lambda: watches, timeout=60)
                assert await fetch(health, "/readyz") == await fetch(health, "/healthz") == "ok"
                text = await fetch(metrics, "/metrics")
            finally:
                process.terminate()
                _, logs = await process.communicate()
        return process.returncode, text, [json.loads(line) for line in logs.splitlines()]

    code, text, logs = asyncio.run(story())
    assert code == 0
    assert 'leader_election_master_status{name="etcd-operator"} 1.0' in text
    assert 'controller_runtime_max_concurrent_reconciles{controller="etcdcluster"} 2.0' in text
    assert 'rest_client_requests_total{code="200",method="POST"} 1.0' in text
    assert (logs[0]["max_concurrent_reconciles"], logs[0]["source"]) == (2, "environment")
    assert [leases[index]["spec"]["holderIdentity"] for index in (0, -1)] == ["me", ""]
