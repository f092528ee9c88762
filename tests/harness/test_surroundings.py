"""What a cluster needs around it, and the edits of its resource."""

import asyncio
import base64
from pathlib import Path

import pytest
import yaml
from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from cryptography.x509 import verification

from stress.clients.kube import Kind
from stress.errors import StressError
from stress.observer.tls import Credentials, follow_secrets
from stress.scenario import Resource, evidence
from stress.targets import load_target
from tests.harness.fake_api import scenario_on

EXAMPLE = yaml.safe_load((Path(__file__).parents[2] / "examples/target.yaml").read_text())
CERTIFICATES = {
    "ca": {},
    "server": {"issuer": "ca", "dns_names": ["*.{name}.{namespace}.svc"], "ips": ["127.0.0.1"]},
    "client": {"issuer": "ca", "usages": ["client"]},
}


def secret(name, **data):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}


@pytest.fixture
def etcd_with(tmp_path):
    def make(**sections):
        merged = {
            key: EXAMPLE.get(key, {}) | value if isinstance(value, dict) else value
            for key, value in sections.items()
        }
        (tmp_path / "target.yaml").write_text(yaml.safe_dump(EXAMPLE | merged))
        return scenario_on(load_target(tmp_path / "target.yaml"), tmp_path)

    return make


def test_each_cluster_gets_its_own_certificate_from_the_namespaces_one_ca(etcd_with, tmp_path):
    (tmp_path / "ca.yaml").write_text(yaml.safe_dump(secret("ca", pem="{ca.crt}")))
    objects = ["ca.yaml", secret("{name}-tls", pem="{server.crt}", version="{bare_version}")]
    etcd = etcd_with(certificates=CERTIFICATES, objects=objects)
    for name in "ab":
        etcd.unwatched_resource(name)
    stored = etcd.context.kube.objects
    ca, a, b = (
        x509.load_pem_x509_certificate(stored["secrets", name]["stringData"]["pem"].encode())
        for name in ("ca", "a-tls", "b-tls")
    )
    policy = verification.PolicyBuilder().store(verification.Store([ca]))
    verifier = policy.build_server_verifier(x509.DNSName("b-0.b.ns.svc"))
    assert verifier.verify(b, []) == [b, ca]
    with pytest.raises(verification.VerificationError):
        verifier.verify(a, [])
    assert stored["secrets", "ca"]["metadata"]["resourceVersion"] == "1"
    assert stored["secrets", "a-tls"]["stringData"]["version"] == "3.5.16"
    assert list(stored)[:3] == [("secrets", "ca"), ("secrets", "a-tls"), ("etcds", "a")]


def test_the_observer_gathers_its_credentials_from_several_secrets(etcd_with):
    tls = {"ca": {"secret": "ca", "key": "bundle"}, "key": {"secret": "{name}-client"}}
    etcd = etcd_with(
        certificates=CERTIFICATES,
        members={"tls": tls | {"certificate": tls["key"]}},
        objects=[
            secret("ca", bundle="{ca.crt}"),
            secret("{name}-client", **{"tls.crt": "{client.crt}", "tls.key": "{client.key}"}),
        ],
    )
    etcd.unwatched_resource("a")

    class Secrets:
        async def get(self, *where):
            texts = etcd.context.kube.get(*where)["stringData"]
            return {"data": {key: base64.b64encode(text.encode()) for key, text in texts.items()}}

    async def read():
        sources = etcd.target.watch("a", "ns").tls_sources
        return Credentials(*await anext(follow_secrets(Secrets(), "ns", sources)), "")

    found = asyncio.run(read())
    assert etcd.target.members.uses_tls
    # Not by `found.context`, which needs `os.memfd_create`: some builds of Python lack it.
    ca, client = map(x509.load_pem_x509_certificate, (found.ca, found.certificate))
    client.verify_directly_issued_by(ca)
    assert load_pem_private_key(found.key, None).public_key() == client.public_key()


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"objects": ["absent.yaml"]}, r"objects\[0\]: .*does not exist"),
        ({"objects": [{"kind": "Secret"}]}, r"objects\[0\]: .*not a Kubernetes object"),
        ({"objects": [secret("s", a="{sever.crt}")]}, "did you mean `server`"),
        ({"objects": [secret("s", a="{server.crt}")]}, "differs for each cluster"),
        ({"objects": [secret("s", a="{name}")]}, "differs for each cluster"),
        ({"objects": [secret("s", a="{ca.key}") | {"kind": "ConfigMap"}]}, "key in a Secret"),
        ({"objects": [secret("s") | {"data": {"a": "{ca.crt}"}}]}, "under `stringData`"),
        ({"objects": [secret("s") | {"metadata": {"name": "s", "namespace": "x"}}]}, "remove its"),
        ({"certificates": {"a": {"issuer": "a"}}}, r"a\.issuer: `a` is not a CA"),
        ({"certificates": {"a": {"dns_names": ["a"]}}}, r"a\.issuer: missing"),
        ({"certificates": {"a": {"ips": ["1.2.3"]}}}, "IPv4 or IPv6"),
    ],
)
def test_a_mistake_is_refused_as_the_file_is_read(etcd_with, sections, message):
    with pytest.raises(StressError, match=rf"line \d+: .*{message}"):
        etcd_with(**{"certificates": CERTIFICATES} | sections)


def test_an_edit_of_a_list_keeps_a_write_that_races_it_and_tells_the_operator(etcd_with):
    etcd = etcd_with(
        resource={"paths": {"size": "spec.pools[name=main].size"}},
        features=[],
        strategy={"after_edit": {"metadata": {"annotations": {"go": "{name}-{edit}"}}}},
    )
    resource, kube = Resource(etcd.context, "a"), etcd.context.kube
    resource.create(1, "v3.5.16", False, spec={"paused": False})

    def operator_writes_once():
        kube.before_patch = lambda: None
        now = resource.get()
        now["spec"]["pools"].insert(0, {"name": "spare"})
        kube.store("etcds", now)

    kube.before_patch = operator_writes_once
    resource.set("size", 3)
    after = resource.get()
    assert after["spec"]["pools"] == [{"name": "spare"}, {"name": "main", "size": 3}]
    assert after["spec"]["paused"] is False
    assert after["metadata"]["annotations"] == {"go": "a-1"}
    assert not etcd.target.sets_version


def test_a_version_is_set_by_a_path_or_by_a_placeholder(etcd_with):
    resource = {"paths": {"size": "spec.size"}, "base": {"spec": {"image": "etcd:{version}"}}}
    assert etcd_with(resource=resource, features=[]).target.sets_version
    assert etcd_with().target.sets_version


def test_apply_takes_objects_text_and_paths(etcd_with, tmp_path):
    etcd = etcd_with()
    file = tmp_path / "d.yaml"
    file.write_text(yaml.safe_dump(secret("d")))
    text = yaml.safe_dump(secret("c", at="{namespace}")) + "  day: 2020-01-01\n"
    applied = etcd.apply(secret("a"), [secret("b")], text, str(file))
    assert applied[2]["stringData"] == {"at": "ns", "day": "2020-01-01"}
    assert etcd.context.journal.steps == ["apply Secret/a, Secret/b, Secret/c, Secret/d"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (secret("b") | {"kind": "Node"}, "would outlive the scenario"),
        (secret("b") | {"metadata": {"name": "b", "namespace": "other"}}, "not the scenario's"),
        ("absent.yaml", "cannot read absent.yaml"),
        ("a: 1\n", "not a Kubernetes object"),
    ],
)
def test_apply_makes_nothing_if_one_object_is_wrong(etcd_with, source, message):
    etcd = etcd_with()
    with pytest.raises(StressError, match=message):
        etcd.apply(secret("a"), source)
    assert not etcd.context.kube.objects


@pytest.mark.parametrize("name", ["", "Etcd", "1a", "a-", "a.b", "a" * 41, "taken"])
def test_a_bad_or_repeated_name_is_refused(etcd_with, name):
    etcd = etcd_with()
    etcd.unwatched_resource("taken")
    with pytest.raises(StressError, match=r"cannot name a cluster|already has a cluster"):
        etcd.create(1, name=name)


def test_a_size_that_the_strategy_refuses_skips(etcd_with):
    with pytest.raises(pytest.skip.Exception, match="no cluster of 2"):
        etcd_with(strategy={"sizes": "odd"}).create(2)


def test_evidence_has_other_resources_and_every_containers_log_but_no_secret(etcd_with, tmp_path):
    etcd = etcd_with(certificates=CERTIFICATES, objects=[secret("ca", key="{ca.key}")])
    etcd.unwatched_resource("a")
    context = etcd.context
    context.testbed.custom_kinds += [Kind("db.example.com/v2", each) for each in ("etcds", "tasks")]
    context.kube.store("tasks", {"metadata": {"name": "t"}})
    status = {
        "initContainerStatuses": [{"name": "init"}],
        "containerStatuses": [{"name": "etcd"}, {"name": "side", "lastState": {"terminated": {}}}],
    }
    pod = {"metadata": {"name": "p", "namespace": "ns", "uid": "u"}, "status": status}
    context.kube.store("pods", pod)
    context.kube.request_text = lambda method, path, params: params["container"]
    evidence.save_member_logs(context)
    logs = {file.name: file.read_text() for file in (tmp_path / "logs").iterdir()}
    assert logs == {
        "p.u.log": "etcd",
        "p.u.init.log": "init",
        "p.u.side.log": "side",
        "p.u.side.previous.log": "side",
    }
    evidence.save_all(context, with_objects=True)
    saved = yaml.safe_load((tmp_path / "objects.yaml").read_text())
    assert {kind: len(items) for kind, items in saved.items() if items} == dict.fromkeys(
        ("etcds", "tasks", "pods"), 1
    )
