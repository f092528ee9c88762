"""Arms and reads the sites of a running program, in Go or in Python."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from typing import Self

from failpoints.errors import FailpointError
from failpoints.settings import BATCH_NAME, check_name, environment
from failpoints.terms import parse_terms
from failpoints.transport import Transport, http_transport

_QUOTED_REPLY_LENGTH = 300


class Client:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    @classmethod
    def at(cls, url: str, timeout: float = 5.0) -> Self:
        """A client for the runtime at `http://host:port`."""
        return cls(http_transport(url, timeout))

    def sites(self) -> dict[str, str]:
        """Every site's terms by name; "" for a site that is disarmed."""
        text = self._request("GET", "/")
        entries = [re.fullmatch(r"([\w./-]+)=(.*)", line) for line in text.split("\n") if line]
        if not all(entries):
            raise FailpointError(f"not a list of failpoints: {text[:_QUOTED_REPLY_LENGTH]!r}")
        return {entry[1]: entry[2] for entry in entries if entry}

    def arm(self, name: str, terms: str) -> None:
        """Replace the site's terms, and reset its count."""
        parse_terms(terms)  # gofail accepts some slips, such as "1*", and crashes on the next hit
        self._request("PUT", f"/{check_name(name)}", terms)

    def arm_many(self, terms_by_name: Mapping[str, str]) -> None:
        """Arm several sites in one request. If a name is unknown, Go may arm some of the rest."""
        self._request("PUT", f"/{BATCH_NAME}", environment(terms_by_name))

    def terms(self, name: str) -> str | None:
        """The site's terms, or None if it is disarmed."""
        try:
            return self._request("GET", f"/{check_name(name)}").removesuffix("\n")
        except FailpointError as error:
            if error.status == HTTPStatus.NOT_FOUND and self._is_disarmed(name):
                return None
            raise

    def count(self, name: str) -> int:
        """How many hits ran a term since the site was armed. A disarmed site is an error."""
        text = self._request("GET", f"/{check_name(name)}/count")
        if not re.fullmatch(r"[0-9]{1,19}", text.strip()):
            raise FailpointError(f"not a count: {text[:_QUOTED_REPLY_LENGTH]!r}")
        return int(text)

    def disarm(self, name: str) -> None:
        """Leave the site disarmed. It may be so already, as after a restart.

        A sleep in progress runs on.
        """
        try:
            self._request("DELETE", f"/{check_name(name)}")
        except FailpointError as error:
            if error.status != HTTPStatus.BAD_REQUEST or not self._is_disarmed(name):
                raise

    @contextmanager
    def armed(self, name: str, terms: str) -> Iterator[None]:
        """Arm the site for a block, and disarm it however the block ends.

        Disarming needs an answer, so a block that kills the process must wait for the new one.
        """
        check_name(name)
        parse_terms(terms)
        try:
            self.arm(name, terms)  # inside the try: it may take effect and lose its reply
            yield
        except BaseException as failure:
            try:
                self.disarm(name)
            except Exception as error:  # must not hide the failure that matters
                failure.add_note(f"failpoint {name!r} could not be disarmed: {error}")
            raise
        self.disarm(name)

    def _is_disarmed(self, name: str) -> bool:
        # "Unknown" and "disarmed" share a status, and only the listing tells them apart.
        return self.sites().get(name) == ""

    def _request(self, method: str, path: str, body: str = "") -> str:
        status, text = self._transport(method, path, body)
        if status not in (HTTPStatus.OK, HTTPStatus.NO_CONTENT):
            reason = text.strip()[:_QUOTED_REPLY_LENGTH]
            raise FailpointError(f"{method} {path}: {status} {reason}", status)
        return text
