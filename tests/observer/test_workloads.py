"""An API server's workload, leases and the application, on real etcd."""

import asyncio
import socket

import dns.message
import dns.rcode
import dns.rrset
import pytest

from stress.checks import Record
from stress.checks.data.objects import objects_are_kept, objects_fit_one_order
from stress.checks.data.watches import watches
from stress.observer.administration import Administrator
from stress.observer.names import ClusterDns
from stress.observer.protocol import Session, Watch
from stress.observer.workloads import informer, objects
from stress.observer.workloads.application import Application
from stress.observer.workloads.interface import WorkloadContext
from stress.observer.workloads.leases import Leases
from stress.observer.workloads.objects import FORMS, tick_s
from stress.observer.workloads.values import digest
from stress.record.codec import encode
from stress.record.events import Event, LeaseOp, Listing, ObjectOp, Visit, Watched
from tests.checks.test_objects import HEAD


@pytest.fixture
def started(observed, etcd):
    made = []

    def start(kind, form="kubernetes", names=None, service=""):
        session = Session(
            namespace="ns",
            seed=1,
            operator_namespace="",
            operator_selector="",
            workload=form,
            rate=100,
        )
        watch = Watch(
            cluster="main",
            labels={},
            api_version="",
            plural="",
            client_port=etcd.client_port,
            client_service=service,
        )
        made.append(
            kind(WorkloadContext(observed.watcher, observed.recorder, session, watch, names))
        )
        observed.run(made[-1].start())
        return made[-1]

    yield start
    for each in made:
        observed.run(each.close())


def verdicts(observed):
    events = observed.events(Event)
    for each in events:
        each.cluster = "c"
    record = Record([*HEAD, *events])
    results = [
        *objects_fit_one_order(record, "c"),
        *objects_are_kept(record, "c"),
        *watches(record),
    ]
    return {(each.verdict, "" if each.verdict == "pass" else each.detail) for each in results}


def test_it_fits_one_order_through_a_kill_a_freeze_and_compactions(
    etcd, observed, started, monkeypatch
):
    def more_writes():
        had = sum(op.done for op in observed.events(ObjectOp))
        observed.until(lambda: sum(op.done for op in observed.events(ObjectOp)) > had + 60)

    monkeypatch.setattr(objects, "UPKEEP_PERIOD_S", 0.3)
    monkeypatch.setattr(informer, "CONNECTION_S", 1.0)
    monkeypatch.setattr(informer, "FINAL_PATIENCE_S", 60)
    observed.start(3)
    workload = started(objects.ObjectWorkload)
    more_writes()
    (leader := etcd.leader()).kill()
    more_writes()
    leader.start()
    more_writes()
    for server in etcd.servers:  # one of them holds the watch, which a compaction then overtakes
        server.freeze()
        more_writes()
        server.thaw()
        more_writes()
    observed.run(workload.stop())

    ops, (final,) = observed.events(ObjectOp), [e for e in observed.events(Listing) if e.final]
    held = etcd.contents("/etcd-stress-objects/", final.revision)
    assert {key: value for key, (_, value) in final.objects.items()} == {
        k: digest(v) for k, v in held.items()
    }
    assert len(held) > objects.FORMS["kubernetes"].page_keys
    assert {op.kind for op in ops if op.done} == {"create", "update", "delete"}
    assert any(op.found and op.kind != "get" for op in ops)
    assert len({each.pod for each in observed.events(Watched)}) == 3
    assert max(len(encode(op)) for op in ops) < 250 < min(map(len, held.values()))
    assert verdicts(observed) == {("pass", "")}


def test_a_watch_that_was_compacted_away_lists_again(etcd, observed, started, monkeypatch):
    observed.start(1)
    workload = started(objects.ObjectWorkload, "light")
    observed.until(lambda: any(each.changes for each in observed.events(Watched)))
    stale = workload._informer._reached - 5
    observed.run(Administrator(observed.watcher).do("compact", "etcd-0"))
    watch_on = workload._informer._watch_on

    async def from_long_ago(voter, relisted):
        monkeypatch.undo()
        workload._informer._reached = stale
        return await watch_on(voter, relisted)

    monkeypatch.setattr(workload._informer, "_watch_on", from_long_ago)
    observed.until(lambda: sum(each.relisted for each in observed.events(Watched)) == 2)
    observed.run(workload.stop())
    assert verdicts(observed) == {("pass", "")}


def test_an_abandoned_lease_ends_and_a_revoked_one_is_noticed(etcd, observed, started):
    def gone(abandoned):
        ops = observed.events(LeaseOp)
        leases = {op.lease for op in ops if op.kind == "grant" and op.abandoned == abandoned}
        return [op for op in ops if op.lease in leases and not op.alive]

    (server,) = observed.start(1)
    started(Leases, "light")
    observed.until(lambda: gone(abandoned=True))
    assert any(op.kind == "renew" and op.alive for op in observed.events(LeaseOp))
    for lease in server.ask("lease/leases")["leases"]:
        if int(server.ask("lease/timetolive", ID=lease["ID"]).get("grantedTTL", 0)) == 5:
            server.ask("lease/revoke", ID=lease["ID"])
    assert observed.until(lambda: gone(abandoned=False))


def test_a_load_that_stops_just_after_a_grant_has_still_renewed_a_lease(etcd, observed, started):
    observed.start(1)
    leases = started(Leases, "light")
    observed.run(leases.stop())
    assert any(op.kind == "renew" and op.alive for op in observed.events(LeaseOp))


class NameServer(asyncio.DatagramProtocol):
    def __init__(self):
        self.names, self.asked, self.is_down = {}, set(), False

    def connection_made(self, transport):
        self.transport = transport

    def datagram_received(self, data, sender):
        reply = dns.message.make_response(dns.message.from_wire(data))
        (question,) = reply.question
        self.asked.add(name := question.name.to_text())
        if name not in self.names:
            reply.set_rcode(dns.rcode.NXDOMAIN)
        elif question.rdtype == dns.rdatatype.A:
            reply.answer.append(dns.rrset.from_text(name, 0, "IN", "A", self.names[name]))
        if not self.is_down:
            self.transport.sendto(reply.to_wire(), sender)


@pytest.fixture
def name_server(run):
    async def listen():
        loop = asyncio.get_running_loop()
        return await loop.create_datagram_endpoint(
            NameServer, ("127.0.0.1", 0), family=socket.AF_INET
        )

    transport, server = run(listen())
    server.client = ClusterDns(
        ["127.0.0.1"], "cluster.local", transport.get_extra_info("sockname")[1]
    )
    yield server
    transport.close()


def test_the_application_tells_a_missing_name_from_a_dead_member_and_from_dead_dns(
    observed, started, name_server
):
    def next_visit(holds):
        since = observed.recorder.now()
        return observed.until(
            lambda: [v for v in observed.events(Visit) if v.t > since and holds(v)]
        )

    (server,) = observed.start(1)
    started(Application, names=name_server.client, service="front")
    assert next_visit(lambda visit: visit.error == "it has no address")
    name_server.names["front.ns.svc.cluster.local."] = server.ip
    assert next_visit(lambda visit: not visit.error)
    server.kill()
    assert next_visit(lambda visit: "UNAVAILABLE" in visit.error and not visit.dns_down)
    name_server.is_down = True
    assert next_visit(lambda visit: visit.dns_down)


def test_advertised_urls_lead_only_into_the_cluster(observed, started, name_server, monkeypatch):
    (server,) = observed.start(1)
    started(Application, names=name_server.client)
    observed.until(
        lambda: any(v.via == server.address and not v.error for v in observed.events(Visit))
    )
    urls = ["http://127.0.0.1:2379", "http://localhost:2379", "http://[", "http://far.example:2379"]
    monkeypatch.setattr(observed.watcher, "advertised_urls", lambda: urls)
    observed.until(lambda: name_server.asked and observed.events(Visit)[-1].error)
    assert {visit.via for visit in observed.events(Visit)} == {server.address, "far.example:2379"}
    assert all(name.endswith(".cluster.local.") for name in name_server.asked)


@pytest.mark.parametrize("rate", [1, 20, 50, 100])
def test_timed_requests_go_one_at_a_time_and_seldom_with_the_observers_other_work(rate):
    tick = tick_s(FORMS["kubernetes"], rate)
    assert rate * tick <= 1
    on_the_grid = sum(n * tick % 0.05 < 0.005 for n in range(1000))
    assert on_the_grid < 150
