"""A cluster that is a Helm release. Its commands run in order, beside the scenario."""

import contextlib
import copy
import re
import subprocess
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from stress.clients.kube import Kind, Object
from stress.cluster import helm
from stress.record.events import Expectation, Verdict
from stress.record.redaction import learn
from stress.scenario.context import ScenarioContext
from stress.scenario.journal import Stopped
from stress.scenario.link import ObserverError
from stress.targets.editing import patched, put

# Only a hook that ran and gave up speaks of the chart. Bad values or a lost API server don't.
_HOOK_FAILED = re.compile(r"Job Failed|status: Failed|\b(job|pod) \S+ failed")


class Release:
    def __init__(self, context: ScenarioContext, name: str) -> None:
        self._context = context
        self._name = name
        self._values: Object = {}
        self._commands = ThreadPoolExecutor(1)
        self._asked: list[tuple[str, Future[None]]] = []
        self._process: subprocess.Popen[str] | None = None
        self._failed = False
        self._abandoned = False

    def create(self, values: Object) -> None:
        self._context.background.callback(self._abandon)
        self._ask("install", values)

    def get(self) -> Object:
        """The values last asked for."""
        return copy.deepcopy(self._values)

    def edit(self, path: str, value: Any, further: Object) -> None:
        self._ask("upgrade", put(patched(self._values, further), path, value))

    def patch(self, patch: Object) -> None:
        self._ask("upgrade", patched(self._values, patch))

    def delete(self) -> None:
        self._ask("uninstall", {})

    def owns(self, kind: Kind, item: Object) -> bool:
        """Helm marks what it made. What that made in turn has the members' labels."""
        metadata = item["metadata"]
        release = (metadata.get("annotations") or {}).get("meta.helm.sh/release-name")
        labels = self._context.target.members.labels_for(self._name)
        return release == self._name or labels.items() <= (metadata.get("labels") or {}).items()

    def unfinished(self) -> str:
        verb = next((verb for verb, command in self._asked if not command.done()), None)
        self.stop_if_failed()
        return f"`helm {verb}` has not ended" if verb else ""

    def stop_if_failed(self) -> None:
        if self._failed:
            raise Stopped

    def _ask(self, verb: str, values: Object) -> None:
        self.stop_if_failed()
        learn(values)
        self._values = copy.deepcopy(values)
        self._asked.append((verb, self._commands.submit(self._run, verb, self._values)))

    def _run(self, verb: str, values: Object) -> None:
        if self._failed or self._abandoned:
            return
        context = self._context
        where = (self._name, context.namespace, context.testbed.kubeconfig)
        try:
            helm.change_release(verb, *where, context.target.install.charts[0], values, self._note)
        except Exception as error:  # nobody else would hear of it from this thread
            if not self._abandoned:
                self._report(verb, str(error).split(" failed:\n", 1)[-1].strip())

    def _report(self, verb: str, said: str) -> None:
        verdict: Verdict = "fail" if _HOOK_FAILED.search(said) else "inconclusive"
        detail = f"`helm {verb} {self._name}` failed: {said}"
        with contextlib.suppress(ObserverError):
            self._context.link.mark(Expectation(name="helm", verdict=verdict, detail=detail))
        self._failed = True

    def _note(self, process: subprocess.Popen[str]) -> None:
        self._process = process
        if self._abandoned:
            process.kill()

    def _abandon(self) -> None:
        self._abandoned = True
        if self._process:
            self._process.kill()
        self._commands.shutdown()
