"""What the proxy reads from a request, a token and a body."""

import base64
import json
import random

import pytest

from stress.observer.proxy.bodies import PROTOBUF_MAGIC, describe, request_digest
from stress.observer.proxy.calls import bearer_of, parse_call
from stress.record.events import WRITE_VERBS
from stress.record.names import shape_of
from tests.observer.proxied import envelope, message, token

ROUNDS = 500
NS = "/api/v1/namespaces/n"


def word(rng, letters="abcdefghijklmnopqrstuvwxyz0123456789"):
    return "".join(rng.choices(letters, k=rng.randint(1, 12)))


def anything(rng, keys, depth=4):
    if depth and rng.random() < 0.7:
        parts = {key: anything(rng, keys, depth - 1) for key in rng.sample(keys, 3)}
        return parts if rng.random() < 0.8 else list(parts.values())
    return rng.choice([None, 1, True, "", "Status", "PodList", "\ud800", [], {}])


def in_both_encodings(name, uid, labels, owners, spec="spec", status="status"):
    references = [{"uid": each} for each in owners]
    metadata = {"name": name, "uid": uid, "labels": labels, "ownerReferences": references}
    fields = [(1, name), (2, ""), (3, "n"), (5, uid), (12, message((1, "note"), (2, status)))]
    fields += [(11, message((1, key), (2, value))) for key, value in labels.items()]
    fields += [(13, message((1, "Kind"), (3, "owner"), (4, each))) for each in owners]
    return (
        json.dumps({"kind": "Pod", "metadata": metadata, "spec": spec, "status": status}).encode(),
        envelope("Pod", message((1, message(*fields)), (2, spec), (3, status))),
    )


@pytest.mark.parametrize(
    ("method", "path", "watch", "expected"),
    [
        ("GET", "/", None, ("get", "", "", "")),
        ("GET", "/openapi/v3/apis/apps/v1", None, ("get", "", "", "")),
        ("GET", "/apis/apps/v1", "true", ("get", "", "", "")),
        ("GET", "/api/v1/pods", None, ("list", "pods", "", "")),
        ("GET", f"{NS}/pods", "False", ("list", "pods", "", "n")),
        ("GET", f"{NS}/pods", "0", ("list", "pods", "", "n")),
        ("GET", f"{NS}/pods/", "True", ("watch", "pods", "", "n")),
        ("GET", f"{NS}/pods", "", ("watch", "pods", "", "n")),
        ("GET", f"{NS}/pods/p", "true", ("get", "pods", "p", "n")),
        ("GET", "/api/v1/watch/namespaces/n/pods/p", None, ("watch", "pods", "p", "n")),
        ("GET", f"{NS}/pods/p/proxy/a/b", None, ("connect", "pods/proxy", "p", "n")),
        ("POST", f"{NS}/pods/p/exec", None, ("connect", "pods/exec", "p", "n")),
        ("GET", "/api/v1/namespaces", None, ("list", "namespaces", "", "")),
        ("DELETE", NS, None, ("delete", "namespaces", "n", "n")),
        ("PUT", f"{NS}/finalize", None, ("update", "namespaces/finalize", "n", "n")),
        ("PATCH", "/apis/g/v1/namespaces/n/ks/k/status", None, ("patch", "ks/status", "k", "n")),
        ("POST", f"{NS}/pods/p/eviction", None, ("create", "pods/eviction", "p", "n")),
        ("DELETE", f"{NS}/pods", None, ("deletecollection", "pods", "", "n")),
    ],
)
def test_a_call_is_read_as_the_api_server_reads_it(method, path, watch, expected):
    call = parse_call(method, path, {} if watch is None else {"watch": watch}, "pod")
    assert (call.verb, call.kind, call.name, call.namespace) == expected


def test_any_path_gives_a_call_whose_method_tells_whether_it_writes():
    rng = random.Random(1)
    words = ["api", "apis", "v1", "watch", "namespaces", "status", "pods", "", "é"]
    for _ in range(ROUNDS * 4):
        parts = [rng.choice(words[:2]), *rng.choices(words, k=rng.randrange(8))]
        method = rng.choice(["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"])
        call = parse_call(method, "/" + "/".join(parts), rng.choice([{}, {"watch": "1"}]), "")
        assert (call.verb in WRITE_VERBS) == (method not in ("GET", "HEAD"))
        assert {call.name, call.namespace, *call.kind.split("/")} <= {"", *parts}


def test_both_encodings_describe_an_object_alike():
    rng = random.Random(2)
    for _ in range(ROUNDS):
        labels = {word(rng): word(rng) for _ in range(rng.randrange(4))}
        facts = word(rng), word(rng), labels, [word(rng) for _ in range(rng.randrange(3))]
        for body in in_both_encodings(*facts):
            assert [(d.name, d.uid, d.labels, d.owners) for d in describe(body)] == [facts]


@pytest.mark.parametrize("encoding", [0, 1])
def test_content_follows_the_spec_and_the_labels_but_not_the_status(encoding):
    def content(labels, **parts):
        return describe(in_both_encodings("x", "1", labels, [], **parts)[encoding])[0].content

    assert content({}) == content({}, status="other")
    assert len({content({}), content({"a": "b"}), content({}, spec="other")}) == 3


def test_lists_generated_names_and_statuses_in_protobuf():
    items = [(2, message((1, message(field)))) for field in ((1, "x"), (2, "y-"))]
    listed = describe(envelope("PodList", message((1, message((2, "7"))), *items)))
    assert [each.name for each in listed] == ["x", "y-*"]
    deleted = envelope("Status", message((2, "Success"), (5, message((1, "x"), (6, "uid")))))
    assert [(each.name, each.uid) for each in describe(deleted)] == [("x", "uid")]
    assert describe(envelope("Status", message((2, "Success")))) == []


def test_any_bytes_are_described_or_passed_over():
    rng = random.Random(3)
    keys = ["kind", "items", "metadata", "name", "labels", "ownerReferences", "details"]
    bodies = [b"", b"[" * 100_000]
    for _ in range(ROUNDS):
        damaged = bytearray(rng.choice(in_both_encodings("x", "1", {"a": "b"}, ["2"])))
        damaged[rng.randrange(len(damaged))] = rng.randrange(256)
        bodies += [bytes(damaged), bytes(damaged[: rng.randrange(len(damaged))])]
        bodies += [PROTOBUF_MAGIC + rng.randbytes(20), json.dumps(anything(rng, keys)).encode()]
    found = [each for body in bodies for each in describe(body)]
    assert found
    assert all(isinstance(each.name, str) and len(each.content) in (0, 8) for each in found)


def test_a_token_names_its_account_and_its_pod():
    rng = random.Random(4)
    for _ in range(ROUNDS):
        account, pod = word(rng, "a:?>~é"), word(rng)
        assert bearer_of(token(pod, account)) == (account, pod)


def test_a_token_with_no_subject_names_nobody():
    rng = random.Random(5)
    for _ in range(ROUNDS):
        claims = json.dumps(anything(rng, ["kubernetes.io", "pod", "name"])).encode()
        for payload in (base64.urlsafe_b64encode(claims).decode(), word(rng, "ab.=é\0")):
            assert bearer_of(f"Bearer a.{payload}.c") == ("", "")


def test_a_shape_keeps_words_and_ordinals_and_hides_what_is_generated():
    rng = random.Random(6)
    for _ in range(ROUNDS):
        suffix = "".join(rng.choices("bcdfghjklmnpqrstvwxz2456789", k=5))
        name = f"etcd-member-{rng.randrange(100)}"
        assert shape_of(f"{name}-{suffix}.{rng.getrandbits(64):016x}") == f"{name}-*.*"
        shape = shape_of(word(rng, "abx1-.*") + word(rng))
        assert shape_of(shape) == shape


def test_a_retry_has_the_digest_of_its_first_try_and_another_status_does_not():
    def digest(version, time, ready):
        status = {"ready": ready, "conditions": [{"lastTransitionTime": time}]}
        body = {"metadata": {"resourceVersion": version}, "status": status}
        return request_digest(json.dumps(body).encode())

    first = digest("7", "2030-01-02T03:04:05Z", 2)
    assert first == digest("19", "2030-01-02T03:04:06.25Z", 2)
    assert first != digest("7", "2030-01-02T03:04:05Z", 3)
