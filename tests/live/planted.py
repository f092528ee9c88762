"""A failing scenario that plants secrets, for real kind and for the fakes alike."""

import base64
import secrets
from contextlib import suppress
from urllib.parse import quote

from stress.clients.kube import PODS, SECRETS, KubeError

# With no label before them, so that only their values can give them away.
SCRIPT = """
import base64, os, sys, time, urllib.parse
for each in os.environ["ETCD_ROOT_PASSWORD"], sys.argv[1][12:], os.environ["GREETING"]:
    print("saw", each, base64.b64encode(each.encode()).decode(), urllib.parse.quote(each))
print("done", flush=True)
time.sleep(float(os.environ.get("STAY_S", 600)))
"""
SAVED_ON_FAILURE = {"objects.yaml", "kubernetes-events.txt"}


def new_values():
    return [f"{secrets.token_hex(8)} &{place}" for place in ("variable", "argument", "stored")]


def plant_and_fail(etcd, values):
    in_variable, in_argument, stored = values
    kube, namespace = etcd.context.kube, etcd.context.namespace
    container = {
        "name": "main",
        "image": etcd.context.testbed.python_image,
        "command": ["python3", "-c", SCRIPT],
        "args": [f"--user=root:{in_argument}"],
        "env": [
            {"name": "ETCD_ROOT_PASSWORD", "value": in_variable},
            {"name": "GREETING", "valueFrom": {"secretKeyRef": {"name": "brief", "key": "word"}}},
        ],
    }
    spec = {"containers": [container], "terminationGracePeriodSeconds": 0}
    data = {"word": base64.b64encode(stored.encode()).decode()}
    # Not by `etcd.apply`, from which the harness would learn them: an operator does not tell it.
    kube.create(SECRETS, namespace, {"metadata": {"name": "brief"}, "data": data})
    kube.create(PODS, namespace, {"metadata": {"name": "teller"}, "spec": spec})

    def whole_log():
        with suppress(KubeError):  # it has not started
            path = PODS.path(namespace, "teller", "log")
            log = kube.request_text("GET", path, params={"container": "main"})
            return "done" in log and log

    log = etcd.eventually("logged", "the pod prints them", whole_log, 20)
    etcd.expect("planted", all(value in log for value in values), "the pod's log has them all")
    kube.delete(SECRETS, namespace, "brief")
    with etcd.step(f"quote {stored}"):
        raise AssertionError(f"the pod said:\n{log}")


def leaks_in(text, values):
    """A value's random half shows in most spellings, and also if only its rest was masked."""
    forms = (
        form
        for value in values
        for form in (value[:16], quote(value), base64.b64encode(value.encode()).decode()[:20])
    )
    return [form for form in forms if form in text]


def files_of(run):
    files = (path for path in run.path.rglob("*") if path.is_file())
    return {path.name: path.read_text(errors="replace") for path in files}
