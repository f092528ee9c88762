"""Looks names up in the cluster's DNS, as a pod of a scenario would."""

from typing import Self

import dns.asyncresolver
import dns.exception
import dns.resolver

from stress.clients.kube import SERVICES, Kube

KIND_DOMAIN = "cluster.local"
TIMEOUT_S = 1.0


class DnsDown(Exception):
    """No answer came, not even that there is no such name."""


class ClusterDns:
    def __init__(self, servers: list[str], domain: str, port: int = 53) -> None:
        self._resolver = dns.asyncresolver.Resolver(configure=False)
        self._resolver.port, self._resolver.lifetime = port, TIMEOUT_S
        self._resolver.nameservers = servers
        self._domain = domain

    @classmethod
    async def of(cls, kube: Kube) -> Self | None:
        """From the network of a kind node, which has the host's resolver."""
        service = await kube.get(SERVICES, "kube-system", "kube-dns")
        return cls([service["spec"]["clusterIP"]], KIND_DOMAIN) if service else None

    @classmethod
    def of_this_pod(cls) -> Self:
        own = dns.resolver.Resolver()
        searched = (name.to_text(omit_final_dot=True) for name in own.search)
        domain = next((name[4:] for name in searched if name.startswith("svc.")), KIND_DOMAIN)
        return cls(list(map(str, own.nameservers)), domain)

    async def addresses(self, host: str, namespace: str) -> list[str]:
        """Only under the cluster's own domain, so that no name can lead out of it."""
        name = host.removesuffix(".").removesuffix(f".{self._domain}")
        for suffix in ("", ".svc", f".{namespace}.svc"):
            try:
                answers = await self._resolver.resolve_name(f"{name}{suffix}.{self._domain}.")
            except (dns.exception.Timeout, dns.resolver.NoNameservers) as error:
                raise DnsDown(str(error)) from None
            except dns.exception.DNSException:  # no such name, or none that could exist
                continue
            return sorted(answers.addresses())
        return []
