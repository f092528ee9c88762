"""The options for an existing cluster, and the kubeconfig as people really have it."""

import base64
import codecs
import json
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml

from stress.clients.blocking import BlockingKube
from stress.clients.kube import KubeError
from stress.config.kubeconfig import load_kubeconfig
from stress.errors import StressError
from tests.inputs.test_settings import either_way, from_pytest

SECRET = "hunter2-hunter2"
WHERE = ("--stress-kubeconfig=kc.yaml", "--stress-registry=registry.example.com/team/")


def kubeconfig(user=None, **cluster):
    return yaml.safe_dump(
        {
            "current-context": "staging",
            "contexts": [
                {"name": "staging", "context": {"cluster": "one", "user": "me"}},
                {"name": 2024, "context": {"cluster": "two"}},
            ],
            "clusters": [
                {"name": "one", "cluster": {"server": "https://one.invalid", **cluster}},
                {"name": "two", "cluster": {"server": "https://two.invalid"}},
            ],
            "users": [{"name": "me", "user": user or {"token": SECRET}}],
        }
    )


@pytest.fixture(autouse=True)
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kc.yaml").write_text(kubeconfig())
    return tmp_path / "kc.yaml"


@either_way
def test_only_the_option_selects_a_cluster(read, file, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(file))
    assert read().existing is None
    existing = read(*WHERE).existing
    assert existing.kubeconfig.cluster["server"] == "https://one.invalid"
    assert existing.registry == "registry.example.com/team"
    other = read(*WHERE, "--stress-context=2024").existing.kubeconfig
    assert (other.cluster["server"], other.user) == ("https://two.invalid", {})


@either_way
@pytest.mark.parametrize("key", ["stress_kubeconfig", "stress_context"])
def test_pyproject_cannot_select_a_cluster(read, key, tmp_path):
    (tmp_path / "pyproject.toml").write_text(f"[tool.pytest]\n{key} = 'kc.yaml'")
    with pytest.raises(StressError, match=f"{key} in .* would choose a cluster unseen"):
        read()


def test_addopts_cannot_select_a_cluster(monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", " ".join(WHERE))
    with pytest.raises(StressError, match="would choose a cluster unseen"):
        from_pytest()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        *(
            ([*WHERE, flag], f"leave out {flag.partition('=')[0]},")
            for flag in (
                *("--stress-cpus=1", "--stress-cpu-mode=quota", "--stress-keep", "--stress-reuse"),
                *("--stress-node-image=node:1", "--stress-kind-config=kind.yaml"),
            )
        ),
        (WHERE[:1], "needs --stress-registry"),
        (WHERE[1:], "--stress-registry needs --stress-kubeconfig"),
        (["--stress-context=staging"], "--stress-context needs --stress-kubeconfig"),
        ([*WHERE, "--stress-context=stagign"], "did you mean `staging`"),
        (["--stress-kubeconfig=absent", WHERE[1]], "cannot read"),
        *(
            ([WHERE[0], f"--stress-registry={text}"], "write a host")
            for text in ("team", "https://example.com", "example.com/Team", "example.com/a:1")
        ),
    ],
)
def test_options_that_do_not_fit_are_refused(args, message):
    with pytest.raises(StressError, match=message):
        from_pytest(*args)


def test_a_projects_stored_kind_options_do_not_apply(tmp_path):
    (tmp_path / "pyproject.toml").write_text(
        "[tool.pytest]\nstress_keep = true\nstress_node_image = 'node:1'\nstress_registry = 'a.b'"
    )
    found = from_pytest(WHERE[0])
    assert (found.keep, found.node_image, found.existing.registry) == (False, None, "a.b")


def test_the_rerun_line_pins_the_context_and_holds_no_credential(file):
    first = from_pytest(*WHERE)
    assert SECRET not in f"{first.rerun_args()} {first}"
    file.write_text(kubeconfig().replace("current-context: staging", "current-context: 2024"))
    assert from_pytest(*first.rerun_args()) == first


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: json.dumps(yaml.safe_load(text)).encode(),
    ],
    ids=["bom-and-crlf", "utf-16", "json"],
)
def test_it_reads_the_same_however_it_was_saved(file, saved):
    clean = load_kubeconfig(file, None)
    file.write_bytes(saved(kubeconfig()))
    assert load_kubeconfig(file, None) == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param(kubeconfig() + "#" * 300_000, "--minify", id="oversized"),
        ("", "is empty"),
        (f"token: {SECRET}", "is it a kubeconfig"),
        (f"users: [{{token: {SECRET}", "not valid YAML"),
        ("contexts: 3", "expected a list"),
        ("contexts: [a]", "a `name` of its own"),
        (kubeconfig().replace("current-context: staging", ""), "no `current-context`"),
        (kubeconfig().replace("user: me", "user: you"), "`you` is not under `users`"),
        (kubeconfig(server="one.invalid"), "line .*server: write an address"),
        (kubeconfig(**{"proxy-url": "socks5://proxy.invalid"}), "only an HTTP proxy"),
        (kubeconfig({"client-key-data": f"{SECRET}!"}), "without --raw"),
        (kubeconfig({"client-key": "absent.pem"}), "names no file"),
        (kubeconfig({"auth-provider": {"config": {"id-token": SECRET}}}), "not supported"),
        (kubeconfig({"token": SECRET, "as": "someone"}), "not supported"),
        (kubeconfig({"exec": {"command": "no-such-plugin", "apiVersion": "v1"}}), "not installed"),
    ],
)
def test_a_mistake_is_named_and_no_credential_is_quoted(file, text, message):
    file.write_text(text)
    with pytest.raises(StressError, match=message) as refused:
        load_kubeconfig(file, None)
    assert SECRET not in str(refused.value)


@pytest.fixture
def server():
    """An API server that knows one token at a time."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            known = self.headers["Authorization"] == f"Bearer {self.server.token}"
            self.send_response(200 if known else 401)
            self.end_headers()
            self.wfile.write(json.dumps({"asked": self.path}).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.token, running.url = "first", f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield running
        running.shutdown()


def connect(file, text):
    file.write_text(text)
    copy = file.parent / "private/kubeconfig"
    copy.parent.mkdir()
    load_kubeconfig(file, None).write_copy(copy)
    return closing(BlockingKube(copy))


PLUGIN = """import json, sys
status = {"token": open(sys.argv[1]).read().strip()}
print(json.dumps({"apiVersion": "v1", "kind": "ExecCredential", "status": status}))
"""


@pytest.mark.parametrize("source", ["file", "plugin"])
def test_a_token_that_expires_in_a_run_is_fetched_again(file, server, source):
    token = file.with_name("token")
    token.write_text("first\n")
    plugin = {"apiVersion": "v1", "command": sys.executable, "args": ["-c", PLUGIN, str(token)]}
    user = {"tokenFile": "token"} if source == "file" else {"exec": plugin}
    with connect(file, kubeconfig(user, server=server.url)) as kube:
        assert kube.request("GET", "/version")
        server.token = "second"
        with pytest.raises(KubeError, match="401"):
            kube.request("GET", "/version")
        token.write_text("second\n")
        assert kube.request("GET", "/version")


def test_requests_go_through_the_kubeconfigs_proxy(file, server):
    text = kubeconfig({"token": "first"}, server="http://one.invalid", **{"proxy-url": server.url})
    with connect(file, text) as kube:
        assert kube.request("GET", "/version") == {"asked": "http://one.invalid/version"}


def test_a_key_that_is_not_one_is_named_but_not_quoted(file):
    data = base64.b64encode(SECRET.encode()).decode()
    with pytest.raises(KubeError, match="not valid PEM") as refused:
        connect(file, kubeconfig({"client-certificate-data": data, "client-key-data": data}))
    assert SECRET not in str(refused.value)


def test_closing_frees_a_thread_that_waits_for_an_answer(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor(1) as pool:
        address = f"http://127.0.0.1:{silent.getsockname()[1]}"
        config = {
            "current-context": "a",
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "clusters": [{"name": "a", "cluster": {"server": address}}],
            "users": [{"name": "a", "user": {"token": "any"}}],
        }
        with connect(tmp_path / "config", json.dumps(config)) as kube:
            waiting = pool.submit(kube.request, "GET", "/version")
            connection, _ = silent.accept()
        with connection, pytest.raises(KubeError):
            waiting.result(10)
        with pytest.raises(KubeError, match="has ended"):
            kube.request("GET", "/version")
