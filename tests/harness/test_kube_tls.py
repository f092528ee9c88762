"""An API server on loopback, whose certificate lacks what Python 3.13 asks for by default."""

import asyncio
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
import yaml
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from stress.clients.kube import Kube, KubeError


def write_certificate(file, key, issuer, issuers_key, extension):
    """With no key usage and no key identifiers, as older clusters have them."""
    subject, signer = (x509.Name.from_rfc4514_string(f"CN={n}") for n in (file.stem, issuer))
    now, day = datetime.now(UTC), timedelta(days=1)
    builder = x509.CertificateBuilder(signer, subject, key.public_key(), 1, now - day, now + day)
    signed = builder.add_extension(extension, critical=False).sign(issuers_key, hashes.SHA256())
    file.write_bytes(signed.public_bytes(Encoding.PEM))


@pytest.fixture
def ask(tmp_path, monkeypatch):
    default_context = ssl.create_default_context

    def strict_context(*args, **kwargs):
        context = default_context(*args, **kwargs)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict_context)
    ca, stranger, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(3))
    for name, own in (("ca", ca), ("stranger", stranger)):
        write_certificate(tmp_path / name, own, name, own, x509.BasicConstraints(True, None))
    names = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    write_certificate(tmp_path / "server", key, "ca", ca, names)
    pem = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (tmp_path / "key").write_bytes(pem)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server", tmp_path / "key")

    async def answer(request):
        return web.json_response({"major": "1"})

    async def version(trusted):
        server = RawTestServer(answer)
        await server.start_server(ssl=tls)
        address = f"https://127.0.0.1:{server.port}"
        cluster = {"server": address, "certificate-authority": str(tmp_path / trusted)}
        config = {
            "current-context": "it",
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "clusters": [{"name": "it", "cluster": cluster}],
            "users": [{"name": "it", "user": {}}],
        }
        (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))
        kube = await Kube.from_kubeconfig(str(tmp_path / "kubeconfig"))
        try:
            return await kube.request("GET", "/version")
        finally:
            await kube.close()
            await server.close()

    return lambda trusted: asyncio.run(version(trusted))


def test_an_older_clusters_ca_is_taken(ask):
    assert ask("ca") == {"major": "1"}


def test_a_server_of_another_ca_is_still_refused(ask):
    with pytest.raises(KubeError, match="CERTIFICATE_VERIFY_FAILED"):
        ask("stranger")
