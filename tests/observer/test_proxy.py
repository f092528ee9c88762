"""With no rule in force, the proxy changes nothing, and records what was written or failed."""

import asyncio
import errno
import gzip
import json
import logging
import random

import aiohttp
import pytest
from aiohttp import web
from kubernetes import client
from kubernetes.config.incluster_config import InClusterConfigLoader

from stress.certificates import issue
from stress.observer.protocol import API_SERVER_CA
from stress.observer.proxy import exchange
from stress.record.events import ApiReads
from tests.observer.proxied import (
    HOST,
    PODS,
    PROTOBUF,
    Scenario,
    envelope,
    message,
    named,
    through_proxy,
    token,
    until,
)

SECRETS = "/api/v1/namespaces/ns-1/secrets"
BODIES = {
    "json": ("application/json", b'{ "metadata": {"name": "x"} }'),
    "protobuf": (PROTOBUF, envelope("Pod", message((1, message((1, "x")))))),
    "large": ("application/octet-stream", random.Random(1).randbytes(3 << 20)),
}


@pytest.mark.parametrize("form", BODIES)
@pytest.mark.parametrize("chunked", [None, True])
@through_proxy
async def test_bodies_pass_unchanged(it, form, chunked):
    kind, body = BODIES[form]
    headers = {"Content-Type": kind}
    reply = await it.open(
        "POST", PODS, data=aiohttp.BytesPayload(body), headers=headers, chunked=chunked
    )
    assert (reply.content_type, await reply.read()) == (kind, body)


@through_proxy
async def test_a_compressed_body_stays_as_its_header_says(it):
    body = gzip.compress(b"{}")
    reply = await it.open("POST", PODS, data=body, headers={"Content-Encoding": "gzip"})
    assert await reply.read() == body


@through_proxy
async def test_a_body_that_is_too_large_is_refused_and_recorded(it, monkeypatch):
    monkeypatch.setattr(exchange, "LONGEST_BODY_BYTES", 10)
    assert await it.call("PUT", f"{PODS}/x", data=b"x" * 11) == 413
    assert it.scenario.calls("status") == [(413,)]


@pytest.mark.parametrize("status", [201, 302, 404, 409, 503])
@through_proxy
async def test_status_and_headers_pass(it, status):
    warnings = ['299 - "old"', f'299 - "{"long " * 2000}"']
    headers = [("Location", "/version"), *(("Warning", each) for each in warnings)]
    it.api.always(b"why", status, headers)
    reply = await it.open("GET", f"{PODS}/x", allow_redirects=False, max_field_size=1 << 20)
    assert (reply.status, await reply.read()) == (status, b"why")
    assert reply.headers.getall("Warning") == warnings
    assert len(it.api.seen) == 1


@through_proxy
async def test_the_token_and_the_url_pass_and_nothing_is_added(it):
    it.api.always(headers={"Set-Cookie": "a=b"})
    path = f"{PODS}?labelSelector=a%3Db%2Cc+in+%28d%29&long={'x' * 20000}"
    headers = {"Accept": PROTOBUF, "User-Agent": "operator/1"}
    assert [await it.call("GET", path, headers=headers) for _ in range(2)] == [200, 200]
    seen = it.api.seen[1]
    assert seen.raw_path == path
    passed = {name: value for name, value in seen.headers.items() if name != "Host"}
    assert passed == {"Authorization": token(), **headers}
    assert seen.protocol is it.api.seen[0].protocol, "the connection is kept"


@through_proxy
async def test_pythons_client_finds_it_by_the_variables(it):
    (it.folder / "token").write_text(token().removeprefix("Bearer "))
    variables = {"KUBERNETES_SERVICE_HOST": HOST, "KUBERNETES_SERVICE_PORT": str(it.port)}
    settings = client.Configuration()
    files = str(it.folder / "token"), str(it.folder / API_SERVER_CA)
    InClusterConfigLoader(*files, environ=variables).load_and_set(settings)
    settings.proxy = None
    it.api.always(b"1.35")
    with client.ApiClient(settings) as api:
        reply = await asyncio.to_thread(client.VersionApi(api).get_code, _preload_content=False)
        assert (reply.status, await asyncio.to_thread(reply.read)) == (200, b"1.35")
        api.rest_client.pool_manager.clear()
    assert it.api.seen[0].headers["Authorization"].split()[1] == token().split()[1]


@pytest.mark.parametrize("authorization", [token(account="system:serviceaccount:a:b"), "", "a.b.c"])
@through_proxy
async def test_others_are_turned_away(it, authorization):
    elsewhere = Scenario(it.proxy, "ns-2")
    elsewhere.rules.is_operator = lambda address: False
    assert await it.call("GET", PODS, headers={"Authorization": authorization}) == 403
    assert (it.api.seen, it.proxy.has_served, elsewhere.take_troubles()) == ([], False, [])
    assert ["--stress-no-proxy" in each.detail for each in it.scenario.take_troubles()] == [True]


@pytest.mark.parametrize("path", [f"{PODS}?watch=1", f"{PODS}/x/log?follow=true"])
@through_proxy
async def test_watches_and_logs_stream(it, path):
    reply = await it.open("GET", path)  # the head comes before any news
    (feed,) = it.api.feeds
    for line in (b"one\n", b"two\n"):
        await feed.reply.write(line)
        assert await reply.content.readline() == line
    feed.finish.set()
    assert await reply.read() == b""
    assert it.scenario.calls("verb") == []


@through_proxy
async def test_a_watch_that_is_given_up_leaves_nothing_behind(it):
    reply, feed = await it.watch()
    reply.close()
    await until(lambda: feed.closed)
    assert not it.proxy._scenarios.streams


@through_proxy
async def test_a_watch_that_the_api_server_cuts_does_not_end_cleanly(it):
    reply, _ = await it.watch()
    it.api.seen[0].transport.abort()
    with pytest.raises(aiohttp.ClientPayloadError):
        await reply.read()


@through_proxy
async def test_an_api_server_that_is_away_is_no_trouble(it):
    async def hang_up(reader, writer):
        writer.transport.abort()

    async with await asyncio.start_server(hang_up, HOST, 0) as away:
        await it.aim_at(away.sockets[0].getsockname()[1])
        assert await it.call("DELETE", f"{PODS}/x") is None
        assert await it.call("GET", f"{PODS}/x/exec", headers={"Upgrade": "websocket"}) is None
    assert it.scenario.calls("verb", "status", "fault") == [("delete", 0, 0), ("connect", 0, 0)]


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE"])
@through_proxy
async def test_a_write_whose_answer_is_lost_is_not_sent_again(it, method):
    async def hang_up(request):
        request.transport.abort()
        return web.Response()

    await it.call("GET", "/version")
    it.api.answer = hang_up
    assert await it.call(method, f"{PODS}/x", json={}) is None
    assert [each.method for each in it.api.seen] == ["GET", method]


@through_proxy
async def test_an_api_server_that_it_does_not_trust_is_trouble(it):
    (it.folder / "other").write_text(issue("other", None).certificate_pem())
    await it.aim_at(it.api.runner.addresses[0][1], "other")
    assert await it.call("PUT", f"{PODS}/x") is None
    assert (len(it.scenario.take_troubles()), it.api.seen) == (1, [])


@pytest.mark.parametrize("where", ["describe", "end_to_end"])
@pytest.mark.parametrize("error", [KeyError(token()), OSError(errno.EMFILE, token())])
@through_proxy
async def test_its_own_failure_is_trouble_that_quotes_nothing(
    it, monkeypatch, caplog, where, error
):
    def fail(_):
        raise error

    monkeypatch.setattr(exchange, where, fail)
    assert await it.call("POST", PODS, json=named("x")) is None
    (trouble,) = it.scenario.take_troubles()
    assert (trouble.name, trouble.verdict) == ("proxy", "inconclusive")
    assert type(error).__name__ in caplog.text
    assert "signature" not in trouble.detail + caplog.text


@through_proxy
async def test_a_malformed_request_is_not_quoted_in_the_log(it, caplog):
    reader, writer = await asyncio.open_connection(HOST, it.port, ssl=it.tls)
    writer.write(f"GET / HTTP/1.1\r\nHost: x\r\nAuthorization: {token()}\x01\r\n\r\n".encode())
    assert b" 400 " in await reader.readline()
    writer.close()
    assert caplog.text
    assert "signature" not in caplog.text


@through_proxy
async def test_writes_and_failures_are_recorded_and_reads_are_counted(it):
    await it.call("POST", PODS, json=named("x"))
    await it.call("PUT", f"{PODS}/x/status", json=named("x"), pod="operator-b")
    await it.call("GET", f"{PODS}/x")
    await it.call("GET", PODS)
    it.api.always({"kind": "PodList", "items": [named("y"), named("z")]})
    await it.call("DELETE", PODS)
    it.api.always({"kind": "Status"}, 404)
    await it.call("GET", f"{SECRETS}/s")
    assert it.scenario.calls("verb", "kind", "name", "status", "by") == [
        ("create", "pods", "x", 200, "operator-a"),
        ("update", "pods/status", "x", 200, "operator-b"),
        ("deletecollection", "pods", "y", 200, "operator-a"),
        ("deletecollection", "pods", "z", 200, "operator-a"),
        ("get", "secrets", "s", 404, "operator-a"),
    ]
    it.scenario.rules.log.tell_reads()
    assert [e.count for e in it.scenario.recorder.events if isinstance(e, ApiReads)][-1] == 2


@through_proxy
async def test_an_object_belongs_to_the_cluster_of_its_owners_or_else_of_its_labels(it):
    for pod in (
        named("set", uid="1", ownerReferences=[{"uid": "uid-a"}]),
        named("child", uid="2", ownerReferences=[{"uid": "1"}], labels={"app": "b"}),
        named("labelled", uid="3", labels={"app": "b"}),
        named("foreign", uid="4", ownerReferences=[{"uid": "other"}], labels={"app": "b"}),
        named("resource", uid="uid-b"),
    ):
        await it.call("POST", PODS, json=pod)
    it.api.always({"kind": "Status", "details": {"name": "labelled", "uid": "3"}})
    await it.call("DELETE", f"{PODS}/labelled")
    assert [cluster for (cluster,) in it.scenario.calls("cluster")] == ["a", "a", "b", "", "b", "b"]


@through_proxy
async def test_a_scenario_sees_its_own_calls_and_those_outside_all_scenarios(it):
    await it.proxy.leave(Scenario(it.proxy, "past").rules)
    await it.proxy.leave(Scenario(it.proxy, "").rules)
    other = Scenario(it.proxy, "ns-2")
    for namespace in ("ns-1", "ns-2", "past", "system"):
        await it.call("DELETE", f"/api/v1/namespaces/{namespace}/pods/{namespace}")
    await it.call("DELETE", "/api/v1/persistentvolumes/v")
    outside = [("system", True), ("v", True)]
    assert it.scenario.calls("name", "outside") == [("ns-1", False), *outside]
    assert other.calls("name", "outside") == [("ns-2", False), *outside]


@through_proxy
async def test_no_secret_and_no_token_is_recorded_or_logged(it, caplog):
    caplog.set_level(logging.DEBUG)
    trap = it.scenario.add("trap after", "create", times=1)
    secret = {"kind": "Secret", "metadata": {"name": "s", "uid": "1"}, "data": {"k": "hunter2"}}
    call = it.begin("POST", SECRETS, json=secret)
    await trap.sprung.wait()
    await it.scenario.remove(trap)
    await call
    for value in ("hunter2", "hunter3"):
        await it.call("PUT", f"{SECRETS}/s", json={**secret, "data": {"k": value}})
    it.api.always({"kind": "Status", "message": json.dumps(secret)}, 422)
    await it.call("PUT", f"{SECRETS}/s", json=secret)
    first, same, changed, failed = it.scenario.calls("content")
    assert first == same != changed != failed == ("",)
    told = f"{it.scenario.recorder.events} {trap.state} {caplog.text}"
    assert not any(word in told for word in ("hunter", "signature", token().split(".")[1]))


@through_proxy
async def test_a_write_that_leaves_the_version_as_it_was_changed_nothing(it):
    for version in ("1", "1", "2"):
        metadata = {"name": "x", "uid": "u", "resourceVersion": version}
        it.api.always(json.dumps({"metadata": metadata}).encode())
        await it.call("PATCH", f"{PODS}/x", json={})
    assert it.scenario.calls("changed_nothing") == [(False,), (True,), (False,)]
