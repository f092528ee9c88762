"""Where a cluster's certificates come from: the operator's own CA, or the user's Secrets."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import pairwise

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from stress.certificates import Issued, issue
from stress.clients.kube import Object
from stress.operator import names
from stress.operator.bundles import ROLES, certificates_in, digest_of, files_in
from stress.operator.names import Cluster
from stress.operator.spec import Tls

CA_VALIDITY = timedelta(days=3650)
USUAL_DOMAIN = "cluster.local"


@dataclass(frozen=True, slots=True)
class Source:
    """What the next bundle should hold. With a `problem`, or with `needs_a_ca`, it is unknown."""

    tls: Tls
    trust: frozenset[str] = frozenset()
    fingerprint: str = ""
    files: dict[str, str] = field(default_factory=dict, repr=False)  # the CA's, or the user's
    problem: str = ""
    needs_a_ca: bool = False


def source_of(tls: Tls, cluster: Cluster, secrets: Mapping[str, Object], now: float) -> Source:
    """`secrets` are the cluster's own and those that the spec names."""
    for name in tls.secret_names:
        if not certificates_in(files_in(secrets.get(name)).get("ca.crt", "")):
            return Source(tls, problem=f"the Secret {name} is missing, or has no ca.crt")
    trust = certificates_in("".join(files_in(secrets[n])["ca.crt"] for n in tls.secret_names))
    if tls.is_auto:
        secret = secrets.get(cluster.ca_name)
        ca, notes = files_in(secret), (secret or {}).get("metadata", {}).get("annotations") or {}
        pair, made_for = (ca.get("tls.crt", ""), ca.get("tls.key", "")), names.SOURCE_ANNOTATION
        soon = now + CA_VALIDITY.total_seconds() / 3
        if notes.get(made_for, "") != tls.ca_token or _fault_in(
            *pair, certificates_in(pair[0]), soon
        ):
            return Source(tls, needs_a_ca=True)
        fingerprint = digest_of([pair[0], tls.auto, tls.certificates_token])
        return Source(tls, trust | certificates_in(pair[0]), fingerprint, ca)
    files: dict[str, str] = {}
    for role in ROLES:
        given = files_in(secrets[name := tls.own[f"{role}Secret"]])
        pair = given.get("tls.crt", ""), given.get("tls.key", "")
        if fault := _fault_in(*pair, trust, now):
            return Source(tls, problem=f"the certificate in the Secret {name} {fault}")
        files |= {f"{role}.crt": pair[0], f"{role}.key": pair[1]}
    return Source(tls, trust, digest_of(files), files)


def new_authority(cluster: Cluster) -> dict[str, str]:
    ca = issue(f"etcd CA {cluster.uid[:8]}", None, validity=CA_VALIDITY)
    return {"tls.crt": ca.certificate_pem(), "tls.key": ca.key_pem()}


def new_certificates(source: Source, cluster: Cluster) -> dict[str, str]:
    if not source.tls.is_auto:
        return source.files
    config, ca = source.tls.auto, Issued.from_pem(source.files["tls.crt"], source.files["tls.key"])
    further = config.get("altNames") or {}
    services = [f"*.{cluster.name}", cluster.name, cluster.client_service_name]
    suffixes = [cluster.namespace + rest for rest in ("", ".svc", f".svc.{USUAL_DOMAIN}")]
    hosts = [*services[1:], *(f"{name}.{suffix}" for name in services for suffix in suffixes)]
    both, validity = ("server", "client"), timedelta(seconds=source.tls.validity_s)
    common: Object = {"validity": validity, "organizations": config.get("organizations") or ()}
    issued = {
        # etcd's JSON gateway is a client of its own member, with the server's certificate.
        "server": issue(
            config.get("commonName") or "etcd-server",
            ca,
            both,
            [*hosts, "localhost", *(further.get("dnsNames") or ())],
            ["127.0.0.1", *(further.get("ipAddresses") or ())],
            **common,
        ),
        "peer": issue(names.PEER_NAME, ca, both, [cluster.host_of("*")], **common),
        "client": issue("etcd-client", ca, ["client"], **common),
    }
    files = {f"{role}.crt": each.certificate_pem() for role, each in issued.items()}
    return files | {f"{role}.key": each.key_pem() for role, each in issued.items()}


@lru_cache(maxsize=256)
def expiry_of(pem: str) -> float:
    return x509.load_pem_x509_certificate(pem.encode()).not_valid_after_utc.timestamp()


def _fault_in(certificate: str, key: str, trust: frozenset[str], at: float) -> str:
    if fault := _lasting_fault_in(certificate, key, trust):
        return fault
    ends = expiry_of(certificate)
    return f"expired on {datetime.fromtimestamp(ends, UTC):%Y-%m-%d}" if ends < at else ""


@lru_cache(maxsize=256)
def _lasting_fault_in(certificate: str, key: str, trust: frozenset[str]) -> str:
    try:
        chain = x509.load_pem_x509_certificates(certificate.encode())
        public = load_pem_private_key(key.encode(), None).public_key()
        authorities = x509.load_pem_x509_certificates("".join(trust).encode())
    except (ValueError, TypeError, UnsupportedAlgorithm):
        return "needs tls.crt, tls.key and ca.crt in PEM, with no password"
    if public != chain[0].public_key():
        return "is not for its key"
    is_trusted = chain[-1] in authorities or any(_signs(each, chain[-1]) for each in authorities)
    if not is_trusted or not all(_signs(issuer, each) for each, issuer in pairwise(chain)):
        return "is from no CA in any ca.crt"
    return ""


def _signs(issuer: x509.Certificate, certificate: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(issuer)
    except (ValueError, TypeError, InvalidSignature):
        return False
    return True
