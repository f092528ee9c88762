"""The sites of one process, by name."""

import threading
from collections.abc import Mapping

from failpoints.arming import Arming
from failpoints.errors import FailpointError
from failpoints.settings import check_name
from failpoints.site import Site


class Registry:
    def __init__(self) -> None:
        self._sites: dict[str, Site] = {}
        self._awaiting_declaration: dict[str, Arming] = {}
        self._lock = threading.Lock()

    def declare(self, name: str) -> Site:
        site = Site(check_name(name))
        with self._lock:
            if name in self._sites:
                raise FailpointError(f"failpoint {name!r} is already declared")
            site.arming = self._awaiting_declaration.pop(name, None)
            self._sites[name] = site
        return site

    def preset(self, armings: Mapping[str, Arming]) -> None:
        """Arm the sites that exist now, and the others as they are declared."""
        with self._lock:
            for name, arming in armings.items():
                if name in self._sites:
                    self._sites[name].arming = arming
                else:
                    self._awaiting_declaration[name] = arming

    def find(self, name: str) -> Site:
        site = self._sites.get(name)
        if site is None:
            raise FailpointError(f"no failpoint is named {name!r}")
        return site

    def sites(self) -> list[Site]:
        with self._lock:
            return [self._sites[name] for name in sorted(self._sites)]
