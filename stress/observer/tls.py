"""A cluster's client certificate and password, from its Secrets."""

import asyncio
import base64
import os
import ssl
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from stress.clients.etcd import ClientCertificate
from stress.clients.kube import SECRETS, Kube, KubeError
from stress.observer.protocol import SecretKey

RETRY_S = 0.2
REREAD_S = 1.0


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
        return self.shown_in(context)

    def shown_in(self, context: ssl.SSLContext) -> ssl.SSLContext:
        # `ssl` takes a key only from a file, and this one never touches a disk.
        with os.fdopen(os.memfd_create("client.pem"), "wb", buffering=0) as file:
            file.write(self.certificate + b"\n" + self.key)
            context.load_cert_chain(f"/proc/self/fd/{file.fileno()}")
        return context


async def follow_secrets(
    kube: Kube, namespace: str, sources: Sequence[SecretKey]
) -> AsyncIterator[list[bytes]]:
    """Their values, whenever all exist and some have changed. The operator may make them late."""
    known: list[bytes] = []
    while True:
        # Each is read once, or a key might not fit its certificate.
        names = {each.secret for each in sources}
        data = {name: await _data_of(kube, namespace, name) for name in names}
        values = [base64.b64decode(data[each.secret].get(each.key) or "") for each in sources]
        if all(values) and values != known:
            yield (known := values)
        await asyncio.sleep(REREAD_S if known else RETRY_S)


async def _data_of(kube: Kube, namespace: str, name: str) -> dict[str, str]:
    try:
        secret = await kube.get(SECRETS, namespace, name)
    except KubeError:
        secret = None
    return (secret or {}).get("data") or {}
