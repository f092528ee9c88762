"""Makes a target's certificates for one namespace. Keys stay in memory."""

from collections.abc import Mapping

from stress.certificates import Issued, issue
from stress.errors import StressError
from stress.targets.surroundings import Certificate, names_a_cluster
from stress.targets.templates import fill

_LONGEST_COMMON_NAME = 64


class Certificates:
    def __init__(self, wanted: Mapping[str, Certificate], namespace: str) -> None:
        self._wanted = wanted
        self._namespace = namespace
        self._issued: dict[tuple[str, str], Issued] = {}
        # While a CA is replaced, its bundle also holds the one to come, or the one that was.
        self._coming: dict[tuple[str, str], Issued] = {}
        self._going: dict[tuple[str, str], Issued] = {}

    def placeholders(self, cluster: str) -> dict[str, str]:
        """`NAME.crt` and `NAME.key` of each, in PEM."""
        values = {}
        for name in self._wanted:
            issued = self._get(name, cluster)
            slot = self._slot(name, cluster)
            bundle = filter(None, (issued, self._coming.get(slot), self._going.get(slot)))
            values[f"{name}.crt"] = "".join(each.certificate_pem() for each in bundle)
            values[f"{name}.key"] = issued.key_pem()
        return values

    def add_authorities(self, cluster: str) -> None:
        for name, wanted in self._wanted.items():
            if not wanted.issuer:
                slot, present = self._slot(name, cluster), self._get(name, cluster)
                del self._issued[slot]
                self._coming[slot], self._issued[slot] = self._get(name, cluster), present

    def reissue(self, cluster: str) -> None:
        """Every certificate but the CAs', from the CAs that were added if there are any."""
        while self._coming:
            slot, coming = self._coming.popitem()
            self._going[slot], self._issued[slot] = self._issued[slot], coming
        for name, wanted in self._wanted.items():
            if wanted.issuer:
                self._issued.pop(self._slot(name, cluster), None)

    def retire_authorities(self) -> None:
        self._going.clear()

    def _slot(self, name: str, cluster: str) -> tuple[str, str]:
        return name, cluster if names_a_cluster(self._wanted, name) else ""

    def _get(self, name: str, cluster: str) -> Issued:
        slot = self._slot(name, cluster)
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
            self._issued[slot] = issue(common_name, issuer, wanted.usages, dns_names, wanted.ips)
        return self._issued[slot]
