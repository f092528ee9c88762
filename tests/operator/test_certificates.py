"""TLS in the planner. At every tick, the model checks that all who may meet trust each other."""

from datetime import timedelta

import pytest
from cryptography import x509
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from stress.certificates import issue
from stress.operator import manifests, steps
from stress.operator.bundles import certificates_in
from stress.operator.rules import certificates
from tests.operator.day_two_model import DayTwoWorld, accepts

AUTO = {"rotation": {"overlap": "4s"}}
OWN = {
    "provider": "secrets",
    "providerCfg": {"secretsCfg": {f"{r}Secret": r for r in ("server", "peer", "client")}},
}


def auto_world(size=3, **auto):
    world = DayTwoWorld(size, tls=AUTO | {"providerCfg": {"autoCfg": auto}}).rest()
    world.history.clear()
    return world


def rotate(world, **tokens):
    world.edit(tls=world.spec.tls | {"rotation": world.spec.tls["rotation"] | tokens})


def give_all(world, ca, *trusted, roles=("server", "peer", "client"), **options):
    for role in roles:
        world.give_secret(role, issue(role, ca, ["server", "client"], **options), *trusted)


def own_world():
    world, ca = DayTwoWorld(3, tls=OWN), issue("ca", None)
    give_all(world, ca, ca)
    world.rest().history.clear()
    return world, ca


def restarts(world):
    return len(world.taken(steps.RestartPod))


def test_a_new_cluster_gets_tls_everywhere_and_only_clients_get_the_clients_key():
    names = {"altNames": {"dnsNames": ["etcd.example"], "ipAddresses": ["10.0.0.1"]}}
    world = auto_world(**names, organizations=["Team"], validityDuration="100d12h")
    world.assert_converged()
    assert set(world.secrets) == {"c-ca-tls", "c-client-tls", "c-tls-1"}
    pod = manifests.pod(world.observe(), "c-0")["spec"]
    flags = " ".join(pod["containers"][0]["args"])
    assert flags.count("http://") == 1  # the probes' port
    assert "--client-cert-auth" in flags
    assert "--peer-client-cert-auth" in flags
    assert "client.key" not in str(pod["volumes"])
    server = x509.load_pem_x509_certificate(world.mounted()[0]["server.crt"].encode())
    shown = {
        str(e.value)
        for e in server.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    }
    assert shown >= {"*.c.ns.svc", "c-client.ns.svc", "etcd.example", "10.0.0.1"}
    assert "O=Team" in server.subject.rfc4514_string()
    assert server.not_valid_after_utc.timestamp() - world.now == pytest.approx(8683200, abs=600)


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize(("what", "rollouts"), [("certificates", 1), ("ca", 3)])
def test_a_rotation_replaces_what_it_names_and_keeps_the_members(size, what, rollouts):
    world = auto_world(size)
    ids, before = world.ids, world.mounted()[0]
    rotate(world, **{what: "1"})
    world.rest().assert_converged()
    assert (world.ids, restarts(world), len(world.secrets)) == (ids, size * rollouts, 3)
    for files in world.mounted():
        assert files["peer.crt"] != before["peer.crt"]
        assert accepts(files["ca.crt"], before["client.crt"]) == (what != "ca")


def test_certificates_are_renewed_with_a_third_of_their_life_left():
    world = auto_world(validityDuration="3h")
    world.now += 1.9 * 3600
    assert not restarts(world.rest())
    world.now += 0.2 * 3600
    assert isinstance(certificates.keep_certificates(world.observe())[0], steps.WriteBundle)


@settings(
    max_examples=25,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.generate],
)
@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 12)), min_size=2, max_size=6))
def test_trust_holds_whatever_meets_a_rotation(story):
    world = auto_world()
    for turn, (event, rounds) in enumerate(story):
        [
            lambda: rotate(world, ca=str(turn)),  # noqa: B023
            lambda: rotate(world, certificates=str(turn)),  # noqa: B023
            lambda: "c-ca-tls" in world.secrets and world.kube.remove("secrets", "c-ca-tls"),
            lambda: world.delete_pod("c-1"),
            lambda: world.hold("c-2"),
            lambda: world.edit(size=4),
            lambda: setattr(world, "roster", None),
        ][event]()
        world.run(rounds)
    world.held.clear()
    world.rest().assert_converged()
    assert len(certificates_in(world.observe().bundle.files["ca.crt"])) == 1


def test_the_model_catches_a_ca_that_is_swapped_at_once(monkeypatch):
    world = auto_world()
    rotate(world, ca="1")

    def swap(seen, source):
        return steps.WriteBundle(2, source.trust, True) if seen.bundle.number == 1 else None

    monkeypatch.setattr(certificates, "next_bundle", swap)
    with pytest.raises(AssertionError, match="refuse"):
        world.rest()


def test_a_user_may_swap_the_ca_in_all_secrets_at_once():
    (world, old), new = own_world(), issue("ca", None)
    give_all(world, new, new)
    world.rest().assert_converged()
    assert restarts(world) == 9
    assert {files["ca.crt"] for files in world.mounted()} == {new.certificate_pem()}
    assert old.certificate_pem() != new.certificate_pem()


def test_a_new_client_certificate_restarts_nobody():
    world, ca = own_world()
    give_all(world, ca, ca, roles=["client"])
    assert not restarts(world.rest())
    assert world.taken(steps.WriteBundle)


@pytest.mark.parametrize("fault", ["missing", "is from no CA", "expired", "not for its key", "PEM"])
def test_a_bad_secret_is_told_of_and_reaches_no_member(fault):
    world, ca = own_world()
    data = world.secrets["peer"]["data"]
    if fault == "missing":
        world.kube.remove("secrets", "peer")
    elif fault == "is from no CA":
        give_all(world, issue("ca", None), ca, roles=["peer"])
    elif fault == "expired":
        give_all(world, ca, ca, roles=["peer"], validity=timedelta(minutes=-1))
    else:
        data["tls.key"] = (
            "anVuaw==" if fault == "PEM" else world.secrets["client"]["data"]["tls.key"]
        )
    assert not world.rest().history
    assert world.condition("Degraded") == ("True", "InvalidCertificates")
    assert fault in str(world.status["conditions"])


def test_nothing_starts_before_the_users_secrets_exist():
    world = DayTwoWorld(3, tls=OWN)
    assert not world.run(10)
    assert not world.processes
    assert world.condition("Progressing") == ("True", "WaitingForCertificates")


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        ({"tls": {}}, "UnsupportedTLS"),
        ({"tls": {"provider": "cert-manager"}}, "UnsupportedTLS"),
        ({"tls": OWN}, "UnsupportedTLS"),
        ({"tls": {"provider": "secrets"}}, "InvalidTLS"),
        ({"tls": {"providerCfg": {"autoCfg": {"validityDuration": "soon"}}}}, "InvalidTLS"),
        ({"tls": {"providerCfg": {"autoCfg": {"validityDuration": "1m"}}}}, "InvalidTLS"),
        ({"tls": {"providerCfg": {"autoCfg": {"altNames": {"ipAddresses": ["x"]}}}}}, "InvalidTLS"),
        ({"options": ["--peer-cert-file=/x"]}, "ReservedOption"),
    ],
)
def test_an_edit_that_would_break_tls_is_refused(edit, reason):
    world = auto_world()
    world.edit(**edit)
    assert not world.rest().history
    assert world.condition("SpecAccepted") == ("False", reason)
