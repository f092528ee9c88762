"""The objects and certificates that a cluster needs around it."""

import ipaddress
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from stress.config.userfile import InvalidKeyError, suggest
from stress.errors import StressError
from stress.targets.install import locate, manifest_files
from stress.targets.objects import checked_objects, read_objects, title
from stress.targets.templates import names_in, placeholders
from stress.targets.values import Section, shaped

_Named = Annotated[str, placeholders("name", "namespace")]
_Address = Annotated[str, AfterValidator(lambda text: str(ipaddress.ip_address(text)))]
CertificateName = Annotated[str, shaped(r"\w[\w-]*", "made of letters, digits, `-` and `_`")]


class Certificate(Section):
    issuer: str = ""  # empty for a CA
    common_name: _Named = ""  # empty: the name of its entry
    dns_names: list[Annotated[_Named, shaped(r"[\w.*{}-]+", "a DNS name")]] = Field(
        default_factory=list
    )
    ips: list[_Address] = Field(default_factory=list)
    usages: Annotated[frozenset[Literal["server", "client"]], Field(min_length=1)] = frozenset(
        ("server", "client")
    )


def _read_files(entries: Any, info: ValidationInfo) -> Any:
    if not isinstance(entries, list):
        return entries
    objects = []
    for index, entry in enumerate(entries):
        try:
            if isinstance(entry, str):
                files = manifest_files(locate(Path(entry), info))
                objects += [item for file in files for item in read_objects(file)]
            else:
                objects += checked_objects("this entry", [entry])
        except (StressError, ValueError) as error:
            raise InvalidKeyError((index,), str(error)) from None
    return objects


Objects = Annotated[list[dict[str, Any]], BeforeValidator(_read_files)]


def is_for_each_cluster(item: Mapping[str, Any]) -> bool:
    """Any other is made once for the scenario's namespace."""
    return "{name}" in item["metadata"]["name"]


def names_a_cluster(certificates: Mapping[str, Certificate], name: str) -> bool:
    """Whether each cluster gets its own, as it does if its CA is the cluster's own."""
    wanted = certificates[name]
    if "name" in names_in([wanted.common_name, wanted.dns_names]):
        return True
    return bool(wanted.issuer) and names_a_cluster(certificates, wanted.issuer)


def check_issuers(certificates: Mapping[str, Certificate], within: tuple[str, ...] = ()) -> None:
    authorities = [name for name, each in certificates.items() if not each.issuer]
    for name, each in certificates.items():
        if each.issuer and each.issuer not in authorities:
            fix = suggest(each.issuer, authorities) if authorities else "add one with no `issuer`"
            problem = f"`{each.issuer}` is not a CA in this section; {fix}"
            raise InvalidKeyError((*within, "certificates", name, "issuer"), problem)
        if not each.issuer and (each.dns_names or each.ips):
            problem = "missing; only a CA has none, and a CA takes no `dns_names` or `ips`"
            raise InvalidKeyError((*within, "certificates", name, "issuer"), problem)


def check_objects(
    objects: Sequence[dict[str, Any]],
    certificates: Mapping[str, Certificate],
    within: tuple[str, ...] = (),
) -> None:
    for item in objects:
        if problem := _problem(item, certificates):
            raise InvalidKeyError((*within, "objects"), f"{title(item)} {problem}")


def _problem(item: dict[str, Any], certificates: Mapping[str, Certificate]) -> str | None:
    if item["metadata"].get("namespace") not in (None, "{namespace}"):
        return "is made in each scenario's namespace; remove its `metadata.namespace`"
    for used in sorted(names_in(item)):
        certificate, _, part = used.partition(".")
        if part and certificate not in certificates:
            fix = suggest(certificate, certificates) if certificates else "add it there"
            return f"uses {{{used}}}, but `certificates` has no `{certificate}`; {fix}"
        if part == "key" and item["kind"] != "Secret":
            return f"uses {{{used}}}; put a private key in a Secret"
        if part and item["kind"] == "Secret" and used in names_in(item.get("data")):
            return f"has {{{used}}} under `data`, which takes base64; put it under `stringData`"
        of_a_cluster = names_a_cluster(certificates, certificate) if part else used == "name"
        if of_a_cluster and not is_for_each_cluster(item):
            return f"uses {{{used}}}, which differs for each cluster; put {{name}} in its name"
    return None
