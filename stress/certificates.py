"""Issues certificates. Keys stay in memory."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from typing import Self

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

_USAGES = {"server": ExtendedKeyUsageOID.SERVER_AUTH, "client": ExtendedKeyUsageOID.CLIENT_AUTH}


@dataclass(frozen=True)
class Issued:
    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey = field(repr=False)

    @classmethod
    def from_pem(cls, certificate: str, key: str) -> Self:
        private = load_pem_private_key(key.encode(), None, unsafe_skip_rsa_key_validation=True)
        assert isinstance(private, ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey)
        return cls(x509.load_pem_x509_certificate(certificate.encode()), private)

    def certificate_pem(self) -> str:
        return self.certificate.public_bytes(Encoding.PEM).decode()

    def key_pem(self) -> str:
        return self.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()


def issue(
    common_name: str,
    issuer: Issued | None,
    usages: Collection[str] = (),
    dns_names: Sequence[str] = (),
    ips: Sequence[str] = (),
    *,
    validity: timedelta = timedelta(days=365),
    organizations: Sequence[str] = (),
) -> Issued:
    """Without an issuer, a CA."""
    key = ec.generate_private_key(ec.SECP256R1())
    owners = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, each) for each in organizations]
    subject = x509.Name([*owners, x509.NameAttribute(NameOID.COMMON_NAME, common_name)])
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
        .not_valid_after(now + validity)
        .add_extension(x509.BasicConstraints(ca=is_ca, path_length=None), critical=True)
        .add_extension(key_usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
        .add_extension(_identifier_of(issuer, signer), False)
    )
    if not is_ca:
        oids = [_USAGES[usage] for usage in sorted(usages)]
        builder = builder.add_extension(x509.ExtendedKeyUsage(oids), critical=False)
    addresses = [x509.IPAddress(ip_address(each)) for each in ips]
    if names := [*map(x509.DNSName, dns_names), *addresses]:
        builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
    return Issued(builder.sign(signer, hashes.SHA256()), key)


def _identifier_of(
    issuer: Issued | None, signer: ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey
) -> x509.AuthorityKeyIdentifier:
    """The issuer's own, if it states one: Go derives it otherwise than this library does."""
    for extension in issuer.certificate.extensions if issuer else ():
        if isinstance(extension.value, x509.SubjectKeyIdentifier):
            return x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(extension.value)
    return x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())
