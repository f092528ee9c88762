"""A cluster's client certificate, from its Secrets."""

import asyncio
import base64
import os
import ssl
from dataclasses import dataclass
from functools import cached_property

from stress.clients.etcd import ClientCertificate
from stress.clients.kube import SECRETS, Kube, KubeError
from stress.observer.protocol import SecretKey, Watch

RETRY_S = 0.2


@dataclass(frozen=True)
class Credentials:
    ca: bytes
    certificate: bytes
    key: bytes
    server_name: str

    def for_pod(self, pod: str, ip: str) -> ClientCertificate:
        name = self.server_name.replace("{pod}", pod) or ip
        return ClientCertificate(self.ca, self.certificate, self.key, name)

    @cached_property
    def context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=self.ca.decode())
        # `ssl` takes a key only from a file, and this one never touches a disk.
        with os.fdopen(os.memfd_create("client.pem"), "wb", buffering=0) as file:
            file.write(self.certificate + b"\n" + self.key)
            context.load_cert_chain(f"/proc/self/fd/{file.fileno()}")
        return context


async def await_credentials(kube: Kube, namespace: str, watch: Watch) -> Credentials:
    """The operator may make the Secrets well after the watch has begun."""
    while True:
        ca, certificate, key = [await _read(kube, namespace, each) for each in watch.tls_sources]
        if ca and certificate and key:
            return Credentials(ca, certificate, key, watch.tls_server_name)
        await asyncio.sleep(RETRY_S)


async def _read(kube: Kube, namespace: str, source: SecretKey) -> bytes:
    try:
        secret = await kube.get(SECRETS, namespace, source.secret)
    except KubeError:
        secret = None
    return base64.b64decode(((secret or {}).get("data") or {}).get(source.key) or "")
