"""How an operator is asked for TLS, for new certificates, for a snapshot and for a restore."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from stress.config.userfile import InvalidKeyError
from stress.targets.sections import TlsSection
from stress.targets.surroundings import Certificate, CertificateName, Objects
from stress.targets.templates import names_in, placeholders
from stress.targets.values import DottedPath, OptionalDottedPath, Section, Text


class OptionalTls(Section):
    """What `--stress-tls` adds to the target. The patches also serve one that always has TLS."""

    resource: dict[str, Any] = Field(default_factory=dict)
    secret: Annotated[str, placeholders("name")] = ""
    client: TlsSection | None = None
    server_name: Annotated[str, placeholders("name", "namespace", "pod")] = ""
    certificates: dict[CertificateName, Certificate] = Field(default_factory=dict)
    objects: Objects = Field(default_factory=list)
    rotate_certificates: dict[str, Any] = Field(default_factory=dict)
    rotate_ca: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _names_one_client_certificate(self) -> Self:
        if self.secret and self.client:
            raise InvalidKeyError(("client",), "give either this or `secret`")
        if self.resource and not (self.secret or self.client):
            problem = "missing; add `secret:` with the Secret that holds a client's certificate"
            raise InvalidKeyError(("secret",), problem)
        return self


class Snapshots(Section):
    """`{claim}` is a volume claim of the harness's, and `{snapshot}` the name that it chose."""

    take: dict[str, Any]  # an object, if it has a `kind`; or else a patch of the resource
    phase: DottedPath  # in that object, or in the resource
    file: OptionalDottedPath = ""  # likewise; what is there is `{file}` in `restore`
    complete: Text = "Complete"
    failed: Text = "Failed"
    restore: dict[str, Any] = Field(default_factory=dict)  # merged into a new resource
    # Its scenarios also need the conditions `snapshot_taken` and `snapshot_failed`.
    before_maintenance: dict[str, Any] = Field(default_factory=dict)  # a patch of the resource

    @model_validator(mode="after")
    def _tells_snapshots_apart(self) -> Self:
        for key in ("take", "restore"):
            names = {"snapshot", "file"} if self.file and key == "restore" else {"snapshot"}
            if (template := getattr(self, key)) and not names & names_in(template):
                raise InvalidKeyError((key,), 'put "{snapshot}" where its name goes')
        return self
