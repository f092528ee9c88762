"""What each rule does to the operator's calls."""

import pytest
from aiohttp import web

from stress.observer.proxy import watches
from tests.observer.proxied import PODS, Scenario, message, named, through_proxy, until

POD = f"{PODS}/x"
LEASE = "/apis/coordination.k8s.io/v1/namespaces/system/leases/lock"
NEWS = b'{"namespace":"ns-1"}\n'


def kinds_yet_to_list(it):
    return [(call.by, call.kind) for call in it.proxy.yet_to_list()]


async def break_a_watch(it):
    hold = it.scenario.add("hold", "watch")
    reply, feed = await it.watch()
    await it.send(feed, NEWS)
    await it.scenario.remove(hold, drop=True)
    assert (await reply.read(), hold.state.watches, hold.state.hits) == (b"", 1, 1)


async def is_expired(it, version, **options):
    before = len(it.api.seen)
    reply = await it.open("GET", f"{PODS}?watch=true&resourceVersion={version}", **options)
    if len(it.api.seen) > before:
        reply.close()
        return False
    event = await reply.json()
    assert (reply.status, event["type"], event["object"]["code"]) == (200, "ERROR", 410)
    return True


@pytest.mark.parametrize("status", [403, 429, 500])
@through_proxy
async def test_a_refusal_is_a_status_and_never_reaches_the_api_server(it, status):
    it.scenario.add("refuse", "create pods x", status=status, fault=7)
    reply = await it.open("POST", PODS, json=named("x"))
    body = await reply.json()
    assert (reply.status, body["kind"], body["code"], it.api.seen) == (status, "Status", status, [])
    assert ("Retry-After" in reply.headers) == (status == 429)
    assert await it.call("POST", PODS, json=named("y")) == 200
    assert it.scenario.calls("name", "status", "fault") == [("x", status, 7), ("y", 200, 0)]


@through_proxy
async def test_a_refusal_skips_and_counts_only_in_its_namespace(it):
    rule = it.scenario.add("refuse", "update", status=500, skip=1, times=2)
    statuses = [await it.call("PUT", path) for path in (LEASE, POD, LEASE, POD, POD, POD)]
    assert (statuses, rule.state.hits) == ([200, 200, 200, 500, 500, 200], 2)


@pytest.mark.parametrize("drop", [False, True])
@pytest.mark.parametrize("side", ["before", "after"])
@through_proxy
async def test_a_trap_keeps_the_nth_write_waiting(it, side, drop):
    trap = it.scenario.add(f"trap {side}", "create", skip=1, times=1, fault=7)
    assert await it.call("POST", PODS, json=named("first")) == 200
    call = it.begin("POST", PODS, json=named("second"))
    await trap.sprung.wait()
    assert (trap.state.caught.name, len(it.api.seen)) == ("second", 1 + (side == "after"))
    assert await it.call("POST", PODS, json=named("third")) == 200
    assert not call.done()
    await it.scenario.remove(trap, drop)
    assert await call == (None if drop else 200)
    arrived = side == "after" or not drop
    assert (len(it.api.seen), trap.ended.is_set()) == (2 + arrived, True)
    assert it.scenario.calls("name", "status", "fault")[-1] == ("second", 200 * arrived, 7 * drop)


@through_proxy
async def test_a_write_that_fails_springs_no_trap_after_it(it):
    trap = it.scenario.add("trap after", "update", times=1)
    it.api.always(status=409)
    assert (await it.call("PUT", POD), trap.state.caught) == (409, None)


@pytest.mark.parametrize(("stops_caller", "fault"), [(False, 7), (True, 0)])
@through_proxy
async def test_a_conflict_is_blamed_only_on_a_trap_that_can_cause_one(it, stops_caller, fault):
    trap = it.scenario.add("trap before", "update", times=1, fault=7, stops_caller=stops_caller)
    it.api.always(status=409)
    call = it.begin("PUT", POD)
    await trap.sprung.wait()
    await it.scenario.remove(trap)
    assert (await call, trap.state.status, it.scenario.calls("fault")) == (409, 409, [(fault,)])


@through_proxy
async def test_a_trap_stops_its_caller_but_not_its_lease_or_another_pod(it):
    trap = it.scenario.add("trap before", "update", times=1, stops_caller=True, fault=7)
    caught = it.begin("PUT", POD)
    await trap.sprung.wait()
    later = it.begin("DELETE", POD)
    await until(lambda: len(trap.removed._waiters) == 2)
    assert [await it.call("PUT", LEASE), await it.call("PUT", POD, pod="operator-b")] == [200, 200]
    await it.scenario.remove(trap, drop=True)
    assert (await caught, await later, len(it.api.seen)) == (None, None, 2)
    assert it.scenario.calls("verb", "fault")[2:] == [("update", 7), ("delete", 7)]


@through_proxy
async def test_the_write_of_a_caller_that_died_in_a_trap_is_never_sent(it):
    trap = it.scenario.add("trap before", "update", times=1, fault=7)
    call = it.begin("PUT", POD)
    await trap.sprung.wait()
    call.cancel()
    await trap.ended.wait()
    await it.scenario.remove(trap)
    await it.call("GET", "/version")
    assert (len(it.api.seen), it.scenario.calls("status", "fault")) == (1, [(0, 7)])


@through_proxy
async def test_a_hold_keeps_the_order_and_the_end_of_a_watch(it):
    reply, feed = await it.watch()
    hold = it.scenario.add("hold", "watch pods")
    lines = [b"%d\n" % number for number in range(20)]
    for line in lines:
        await it.send(feed, line)
    feed.finish.set()
    assert await it.has_nothing(reply)
    await it.scenario.remove(hold)
    assert await reply.read() == b"".join(lines)


@through_proxy
async def test_news_is_held_until_the_last_hold_has_gone(it):
    reply, feed = await it.watch()
    first, second = (it.scenario.add("hold", "watch") for _ in range(2))
    await it.send(feed, b"1")
    await it.scenario.remove(first)
    assert await it.has_nothing(reply)
    await it.scenario.remove(second)
    await feed.reply.write(b"2\n")
    assert await reply.content.readline() == b"12\n"


@pytest.mark.parametrize("path", ["/api/v1/namespaces/ns-2/pods", "/api/v1/secrets"])
@through_proxy
async def test_a_hold_leaves_other_namespaces_and_kinds_alone(it, path):
    hold = it.scenario.add("hold", "watch pods")
    reply, feed = await it.watch(path=path)
    await feed.reply.write(NEWS)
    assert (await reply.content.readline(), hold.state.hits) == (NEWS, 0)


@pytest.mark.parametrize(
    ("chunks", "hits"),
    [
        ([NEWS, b"\n"], 1),
        ([message((3, "ns-1"))], 1),
        ([NEWS[:16], NEWS[16:]], 1),
        ([b'{"namespace":"ns-12"}', message((3, "ns-12"))], 0),
    ],
)
@through_proxy
async def test_only_news_of_its_namespace_confirms_a_hold(it, chunks, hits):
    hold = it.scenario.add("hold", "watch")
    reply, feed = await it.watch(path="/api/v1/pods")
    for chunk in chunks:
        await it.send(feed, chunk)
    assert (await it.has_nothing(reply), hold.state.hits) == (True, hits)


@through_proxy
async def test_a_list_that_comes_as_a_watch_is_not_held_but_what_follows_is(it):
    hold = it.scenario.add("hold", "watch")
    reply, feed = await it.watch("sendInitialEvents=true")
    for chunk in (NEWS, b'{"k8s.io/initial-', b'events-end":"true"}\n'):
        await feed.reply.write(chunk)
        assert await reply.content.readexactly(len(chunk)) == chunk
    assert hold.state.hits == 0
    await it.send(feed, NEWS)
    assert (await it.has_nothing(reply), hold.state.hits) == (True, 1)


@through_proxy
async def test_a_watch_that_falls_too_far_behind_is_ended(it, monkeypatch):
    monkeypatch.setattr(watches, "MOST_HELD_BYTES", 10)
    it.scenario.add("hold", "watch")
    reply, feed = await it.watch()
    await feed.reply.write(NEWS)
    assert await reply.read() == b""


@through_proxy
async def test_a_hold_can_be_removed_while_its_client_reads_nothing(it):
    hold = it.scenario.add("hold", "watch")
    reply, feed = await it.watch()
    await it.send(feed, much := b"x" * (15 << 20))
    await it.scenario.remove(hold)
    await feed.reply.write(b"last")
    feed.finish.set()
    arrived = await reply.read()
    assert (len(arrived), arrived[-5:]) == (len(much) + 4, b"xlast")


@pytest.mark.parametrize("query", ["resourceVersion=5", "watch=true&sendInitialEvents=true"])
@through_proxy
async def test_a_broken_watch_gets_410_until_its_client_has_listed(it, query):
    await break_a_watch(it)
    assert [await is_expired(it, 5), await is_expired(it, 5)] == [True, True]
    assert not await is_expired(it, 5, pod="operator-b")
    await it.call("GET", f"{PODS}?labelSelector=other")
    it.api.always(status=500)
    await it.call("GET", f"{PODS}?{query}")
    assert kinds_yet_to_list(it) == [("operator-a", "pods")]
    it.api.answer = it.api.echo
    (await it.open("GET", f"{PODS}?{query}")).close()
    assert (kinds_yet_to_list(it), await is_expired(it, 5)) == ([], False)


@through_proxy
async def test_a_broken_watch_may_go_on_from_a_newer_version(it):
    await break_a_watch(it)
    assert [await is_expired(it, 5), await is_expired(it, 9)] == [True, False]
    assert kinds_yet_to_list(it) == []


@through_proxy
async def test_only_a_list_of_any_version_gets_the_older_view(it):
    view = it.scenario.add("older view", "any", version="3")
    for query in ("", "resourceVersion=", "resourceVersion=8", "limit=5"):
        await it.call("GET", f"{PODS}?{query}")
        assert it.api.seen[-1].query_string == query
    await it.call("GET", f"{POD}?resourceVersion=0")
    await it.call("GET", "/api/v1/namespaces/ns-2/pods?resourceVersion=0")
    assert view.state.hits == 0
    await it.call("GET", f"{PODS}?resourceVersion=0&limit=500&labelSelector=a%3Db")
    exact = {"resourceVersion": "3", "resourceVersionMatch": "Exact", "labelSelector": "a=b"}
    assert (dict(it.api.seen[-1].query), view.state.hits) == (exact, 1)
    reply, feed = await it.watch("resourceVersion=3")
    await it.send(feed, NEWS)
    assert await it.has_nothing(reply)
    await it.scenario.remove(view)
    assert await reply.content.readline() == NEWS


@through_proxy
async def test_an_older_view_that_was_compacted_gives_way_to_the_present(it):
    async def compacted(request):
        return web.Response(status=410 if "resourceVersionMatch" in request.query else 200)

    it.api.answer = compacted
    view = it.scenario.add("older view", "list", version="3")
    assert (await it.call("GET", f"{PODS}?resourceVersion=0"), view.state.hits) == (200, 0)


@pytest.mark.parametrize("query", ["resourceVersion=5", "sendInitialEvents=true"])
@through_proxy
async def test_a_cut_silences_one_pod_everywhere(it, query):
    reply, feed = await it.watch(query)
    cut = it.scenario.add("cut off", "any", pod="operator-a", fault=7)
    renewal = it.begin("PUT", LEASE)
    await cut.sprung.wait()
    await it.send(feed, NEWS)
    assert await it.call("PUT", LEASE, pod="operator-b") == 200
    await it.scenario.remove(cut, drop=True)
    assert (await renewal, await reply.read(), await is_expired(it, 5)) == (None, b"", False)
    assert it.scenario.calls("by", "fault") == [("operator-b", 0), ("operator-a", 7)]


@through_proxy
async def test_nothing_of_a_scenario_outlasts_it(it):
    await break_a_watch(it)
    other = Scenario(it.proxy, "ns-2")
    other.add("refuse", "delete", status=500)
    it.scenario.add("refuse", "delete", status=429)
    it.scenario.add("hold", "watch")
    trap = it.scenario.add("trap before", "update", times=1)
    reply, feed = await it.watch(path="/api/v1/secrets")
    await it.send(feed, NEWS)
    call = it.begin("PUT", POD)
    await trap.sprung.wait()
    await it.proxy.leave(it.scenario.rules)
    assert (await call, await reply.content.readline()) == (200, NEWS)
    assert (await it.call("DELETE", POD), kinds_yet_to_list(it)) == (200, [])
    assert await it.call("DELETE", "/api/v1/namespaces/ns-2/pods/x") == 500
    assert it.scenario.calls("verb") == []


@through_proxy
async def test_a_quota_refuses_no_eviction_and_a_dry_run_is_no_write(it):
    it.scenario.add("refuse", "create", status=403)
    assert await it.call("POST", f"{POD}/eviction", json=named("x")) == 200
    assert await it.call("POST", f"{PODS}?dryRun=All", json=named("x")) == 200
    assert it.scenario.calls("kind") == [("pods/eviction",)]
