"""A cluster's client certificate, from its Secret."""

import asyncio
import base64
import os
import ssl
from dataclasses import dataclass
from functools import cached_property

from stress.clients.etcd import ClientCertificate
from stress.clients.kube import SECRETS, Kube, KubeError
from stress.observer.protocol import Watch

RETRY_S = 0.2
_KEYS = ("ca.crt", "tls.crt", "tls.key")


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
    """The operator may make the Secret well after the watch has begun."""
    while True:
        try:
            secret = await kube.get(SECRETS, namespace, watch.tls_secret)
        except KubeError:
            secret = None
        data = (secret or {}).get("data") or {}
        if all(data.get(name) for name in _KEYS):
            ca, certificate, key = (base64.b64decode(data[name]) for name in _KEYS)
            return Credentials(ca, certificate, key, watch.tls_server_name)
        await asyncio.sleep(RETRY_S)
