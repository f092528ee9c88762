"""Makes a target's certificates for one namespace. Keys stay in memory."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from stress.errors import StressError
from stress.targets.surroundings import Certificate, names_a_cluster
from stress.targets.templates import fill

_USAGES = {"server": ExtendedKeyUsageOID.SERVER_AUTH, "client": ExtendedKeyUsageOID.CLIENT_AUTH}
_LONGEST_COMMON_NAME = 64


@dataclass(frozen=True)
class _Issued:
    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey = field(repr=False)


class Certificates:
    def __init__(self, wanted: Mapping[str, Certificate], namespace: str) -> None:
        self._wanted = wanted
        self._namespace = namespace
        self._issued: dict[tuple[str, str], _Issued] = {}

    def placeholders(self, cluster: str) -> dict[str, str]:
        """`NAME.crt` and `NAME.key` of each, in PEM."""
        values = {}
        for name in self._wanted:
            issued = self._get(name, cluster)
            key = issued.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
            values[f"{name}.crt"] = issued.certificate.public_bytes(Encoding.PEM).decode()
            values[f"{name}.key"] = key.decode()
        return values

    def _get(self, name: str, cluster: str) -> _Issued:
        slot = name, cluster if names_a_cluster(self._wanted, name) else ""
        if slot not in self._issued:
            wanted = self._wanted[name]
            common_name, *dns_names = fill(
                [wanted.common_name or name, *wanted.dns_names],
                name=cluster,
                namespace=self._namespace,
            )
            if len(common_name.encode()) > _LONGEST_COMMON_NAME:
                raise StressError(
                    f"the common name {common_name} is over {_LONGEST_COMMON_NAME} bytes: "
                    f"shorten `certificates.{name}.common_name`, and list it under `dns_names`"
                )
            issuer = self._get(wanted.issuer, cluster) if wanted.issuer else None
            self._issued[slot] = _issue(wanted, common_name, dns_names, issuer)
        return self._issued[slot]


def _issue(
    wanted: Certificate, common_name: str, dns_names: list[str], issuer: _Issued | None
) -> _Issued:
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])
    signer, is_ca, now = issuer.key if issuer else key, issuer is None, datetime.now(UTC)
    key_usage = x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=is_ca,
        crl_sign=is_ca,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    builder = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer.certificate.subject if issuer else subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))  # a node's clock may be behind
        .not_valid_after(now + timedelta(days=365))
        .add_extension(x509.BasicConstraints(ca=is_ca, path_length=None), critical=True)
        .add_extension(key_usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False
        )
    )
    if not is_ca:
        usages = [_USAGES[usage] for usage in sorted(wanted.usages)]
        builder = builder.add_extension(x509.ExtendedKeyUsage(usages), critical=False)
    addresses = [x509.IPAddress(ip_address(each)) for each in wanted.ips]
    if names := [*map(x509.DNSName, dns_names), *addresses]:
        builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
    return _Issued(builder.sign(signer, hashes.SHA256()), key)
