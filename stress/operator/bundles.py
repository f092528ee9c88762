"""Certificates as members get them: in a numbered Secret that never changes.

So a pod's spec says exactly what its etcd trusts and shows, however late the kubelet syncs.
"""

import base64
import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from stress.clients.etcd import ClientCertificate
from stress.clients.kube import Object
from stress.operator import names
from stress.operator.names import Cluster

ROLES = ("server", "peer", "client")
MEMBER_FILES = ("ca.crt", "server.crt", "server.key", "peer.crt", "peer.key")
CLIENT_FILES = ("ca.crt", "client.crt", "client.key")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Bundle:
    number: int
    name: str
    created: float
    source: str  # the fingerprint of what its certificates came from
    files: dict[str, str] = field(repr=False)

    @property
    def trust(self) -> frozenset[str]:
        return certificates_in(self.files["ca.crt"])

    @property
    def digest(self) -> str:
        """Of what members get, so that a new client certificate restarts none."""
        return digest_of([self.files[name] for name in MEMBER_FILES])

    def for_clients(self) -> dict[str, str]:
        keys = ("ca.crt", "tls.crt", "tls.key")
        return dict(zip(keys, (self.files[name] for name in CLIENT_FILES), strict=True))

    def to_reach(self, cluster: Cluster, member: str) -> ClientCertificate:
        ca, certificate, key = (self.files[name].encode() for name in CLIENT_FILES)
        return ClientCertificate(ca, certificate, key, cluster.host_of(member))


def bundles_among(secrets: Iterable[Object], cluster: Cluster) -> tuple[Bundle, ...]:
    """The oldest first."""
    found = []
    for secret in secrets:
        metadata, files = secret["metadata"], files_in(secret)
        number = metadata["name"].removeprefix(cluster.bundle_name(""))
        if number.isdecimal() and files.keys() >= {*MEMBER_FILES, *CLIENT_FILES}:
            created = datetime.fromisoformat(metadata["creationTimestamp"]).timestamp()
            source = (metadata.get("annotations") or {}).get(names.SOURCE_ANNOTATION, "")
            found.append(Bundle(int(number), metadata["name"], created, source, files))
    return tuple(sorted(found, key=lambda bundle: bundle.number))


def files_in(secret: Object | None) -> dict[str, str]:
    data = (secret or {}).get("data") or {}
    return {name: base64.b64decode(text).decode(errors="replace") for name, text in data.items()}


def certificates_in(pem: str) -> frozenset[str]:
    return frozenset(each.replace("\r\n", "\n") + "\n" for each in _CERTIFICATE.findall(pem))


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
