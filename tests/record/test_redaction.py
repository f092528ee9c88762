"""What is masked, by its look and by its value, and what must be left alone."""

import base64
import json
import random
import shlex
import string
import time
from urllib.parse import quote, quote_plus

import pytest
import yaml

from stress.record import redaction
from stress.record.redaction import MASK, learn, redact, redact_object, redact_record
from stress.record.secret_values import SecretValues


@pytest.fixture(autouse=True)
def nothing_known(monkeypatch):
    monkeypatch.setattr(redaction, "known", SecretValues())


def b64(text):
    return base64.b64encode(text.encode()).decode()


def secret(**data):
    encoded = {key: b64(value) for key, value in data.items()}
    return {"kind": "Secret", "metadata": {"name": "s"}, "data": encoded}


def pod(name="p", **container):
    return {"metadata": {"name": name}, "spec": {"containers": [container]}}


@pytest.mark.parametrize(
    "form",
    [
        "ETCD_ROOT_PASSWORD=%s next",
        "DB_PASS=%s",
        "AWS_SECRET_ACCESS_KEY: %s",
        "SECRET_KEY_BASE=%s",
        "İİİ passphrase = %s",
        "etcdctl --user=root:%s get",
        "etcdctl --user root:%s get",
        "curl -u root:%s url",
        "etcdctl user add root:%s",
        "ETCDCTL_USER=root:%s",
        "--new-user-password %s --next",
        '["--password","%s"]',
        "['--user', 'root:%s']",
        '{"rootPassword": "%s", "next": 1}',
        '{"msg":"{\\"token\\":\\"%s\\"}"}',
        '{"name":"ETCD_ROOT_PASSWORD","value":"%s"}',
        '{\\"name\\":\\"ETCD_ROOT_PASSWORD\\",\\"value\\":\\"%s\\"}',
        "- name: ETCD_ROOT_PASSWORD\n  value: %s\n",
        "{Name:API_TOKEN Value:%s ValueFrom:nil}",
        "https://root:%s@etcd:2379",
        "redis://:%s@cache",
        "?api_key=%s&next=1",
        "Authorization: Bearer %s",
        '"Authorization":["Basic %s"]',
        "Cookie: %s",
        "ETCD_ROOT_PW=%s",
        "{'password': b'%s'}",
        "password:\t%s",
        "password            =  %s",
        "password => %s",
        "--password   %s --next",
        "--password \\\n    %s \\\n    --next",
        "backup -password %s -next",
    ],
)
def test_a_labelled_secret_is_masked_and_nothing_beside_it(form):
    assert redact(form % "Hush1") == form % MASK
    assert redact(form % MASK) == form % MASK


@pytest.mark.parametrize("form", ["etcdctl --password=%s get", "ran --password %s, and then"])
def test_a_password_in_a_command_is_masked_whole(form):
    assert redact(form % "ab,cd&ef") == form % MASK


@pytest.mark.parametrize(
    "form",
    [
        'password="%s" x',
        "token: '%s' x",
        '{"secret":"%s"}',
        "--user 'root:%s' x",
        '--user="root:%s" x',
    ],
)
def test_a_quoted_secret_is_masked_whole(form):
    assert redact(form % "a b, c&d@e") == form % MASK


@pytest.mark.parametrize(
    "text",
    [
        'secrets "etcd-tls" is forbidden: secretName: etcd-tls',
        "tests/test_secret::test_token[3]",
        "--password-file=/etc/p --token --next",
        "https://etcd-0.etcd:2379/health",
        "the key root-password is missing, so --password --next has none",
        'pass: 3, key:"/etcd-stress/shared/0", simple token is not signed',
    ],
)
def test_ordinary_text_stays(text):
    assert redact(text) == text


def test_a_key_with_no_end_does_not_take_the_rest_of_a_log():
    log = "-----BEGIN PRIVATE KEY-----\nhush\n" + "filler\n" * 3000 + "the last line"
    assert "hush" not in redact(log)
    assert redact(log).endswith("the last line")


PLACES = [
    lambda value: secret(anything=value),
    lambda value: secret(account=f"root:{value}"),
    lambda value: secret(file=f"{value}\n"),
    lambda value: {"kind": "Secret", "stringData": {"anything": value}},
    lambda value: pod(env=[{"name": "ETCD_ROOT_PASSWORD", "value": value}]),
    lambda value: pod(env=[{"name": "ETCDCTL_USER", "value": f"root:{value}"}]),
    lambda value: pod(env=[{"name": "BACKUP_KEY", "value": value}]),
    lambda value: pod(args=[f"--user=root:{value}"]),
    lambda value: pod(args=["--user", f"root:{value}"]),
    lambda value: pod(args=["--password", value, "--next"]),
    lambda value: {"kind": "ConfigMap", "data": {"admin.token": value}},
    lambda value: {"kind": "ConfigMap", "data": {"a.json": json.dumps({"apiKey": value})}},
    lambda value: {"spec": {"auth": {"rootPassword": value}}},
]
GO_ESCAPES = {ord(each): f"\\u{ord(each):04x}" for each in "<>&"}
SPELLINGS = [
    *(str, b64, quote, quote_plus, repr, json.dumps, shlex.quote),
    lambda value: json.dumps(json.dumps(value)),
    lambda value: json.dumps(value, ensure_ascii=False).translate(GO_ESCAPES),
    lambda value: base64.urlsafe_b64encode(value.encode()).decode(),
    lambda value: str(list(value.encode())).replace(",", ""),
    *(lambda value, user=user: b64(f"{user}:{value}\n") for user in ("a", "ab", "abc")),
]


@pytest.mark.parametrize("seed", range(20))
def test_any_value_from_any_place_is_masked_in_any_spelling(seed):
    rng = random.Random(seed)

    def letters(alphabet, least, most):
        return "".join(rng.choices(alphabet, k=rng.randint(least, most)))

    for place in PLACES:
        odd = letters(string.ascii_letters + string.punctuation + "é√", 0, 60)
        value = f"{letters(string.ascii_letters, 6, 6)}7{odd}Z"
        item = place(value)
        applied = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(item)}
        wrapped = {"metadata": {"name": "copy", "annotations": applied}}
        assert value[:7] not in yaml.safe_dump(redact_object([item, wrapped]))
        learn(rng.choice([item, wrapped]))
        for spell in SPELLINGS:
            before, after = letters("xyz \n", 0, 40) + "|", "|" + letters("xyz \n", 0, 40)
            masked = redact(before + spell(value) + after)
            left = masked.removeprefix(before).removesuffix(after).replace(MASK, "")
            assert masked.startswith(before), value
            assert masked.endswith(after), value
            assert len(left) <= 10, (value, masked)  # quotes, or the user's name in base64
            assert redact(masked) == masked


def test_a_few_stamped_lines_of_a_stored_key_are_masked_but_not_a_certificate():
    rng = random.Random(1)
    lines = [base64.b64encode(rng.randbytes(48)).decode() for _ in range(8)]
    key = "\n".join(["-----BEGIN PRIVATE KEY-----", *lines[:6], "-----END PRIVATE KEY-----"])
    public = "\n".join(["-----BEGIN CERTIFICATE-----", *lines[6:], "-----END CERTIFICATE-----"])
    learn(secret(key=key, crt=public))
    assert redact(f"12:00 {lines[2]}\n12:01 {lines[3]}") == f"12:00 {MASK}\n12:01 {MASK}"
    assert redact(public) == public


@pytest.mark.parametrize(
    "value",
    [
        *("root", "etcd", "true", "2379", "1234567890", "10.244.0.17", "v3.5.16-0", "password"),
        *("inconclusive", "/var/lib/etcd", "$(FROM_ELSEWHERE)", "etcd-main-0", "etcd-main"),
    ],
)
def test_a_short_or_common_value_or_a_name_is_masked_only_in_its_place(value):
    item = pod("etcd-main-0", env=[{"name": "PASSWORD", "value": value}])
    learn([secret(password=value), item])
    text = f"etcd-main-0 {value}" if value != "etcd-main" else "logs/etcd-main-0.log"
    assert redact(text) == text
    assert redact_object(item) == pod("etcd-main-0", env=[{"name": "PASSWORD", "value": MASK}])


def test_a_plain_word_is_a_secret_only_under_a_sensitive_name():
    learn(secret(username="administrator", password="swordfish"))
    learn(pod(args=["--initial-cluster-token=etcd-cluster-1"]))
    learn({"status": {"message": "can't read the secret: connection refused"}})
    harmless = "administrator of etcd-cluster-1: connection"
    assert redact(f"{harmless} swordfish") == f"{harmless} {MASK}"


def test_a_secret_inside_a_file_or_a_script_is_learned():
    learn(secret(url="https://root:in-a-url-1@etcd:2379"))
    learn({"data": {"a.yaml": "user: root\npassword: in-a-file-2\n"}})
    learn(pod(command=["sh", "-c", "etcdctl --user root:in-a-script-3 get a"]))
    assert redact("in-a-url-1 in-a-file-2 in-a-script-3") == f"{MASK} {MASK} {MASK}"


def test_objects_keep_their_references_and_their_types():
    spec = {"clientSecret": "s", "automountServiceAccountToken": True, "replicas": 3, "token": ""}
    spec["volumes"] = [{"secret": {"secretName": "s"}}]
    learn(secret())
    assert redact_object({"spec": spec, "password": 1234}) == {"spec": spec, "password": MASK}


def test_only_the_words_of_a_record_are_masked():
    value = "8e9e05c52164694d"
    learn(secret(a=value))
    op = {"type": "op", "pod": value, "key": value, "value": value, "error": value}
    assert redact_record(op) == op | {"error": MASK}
    fault = {"type": "fault", "kind": "delete_object", "detail": f"pods/{value}"}
    assert redact_record(fault) == fault
    check = {"name": value, "verdict": "fail", "detail": value}
    scenario = {"id": "a[token=1]", "folder": value, "checks": [check]}
    assert redact_record({"scenarios": [scenario], "skipped": {value: value}}) == {
        "scenarios": [scenario | {"checks": [check | {"detail": MASK}]}],
        "skipped": {value: MASK},
    }


@pytest.mark.parametrize(
    "unit",
    [
        *("eyJ-", "token", "token:'", 'key="\\', "--", "--token ", "://a:", "-u a", "\\", " "),
        *("-----BEGIN PRIVATE KEY-----", "bearer ", "secret  ", "aaaaaaaa1", "a"),
    ],
)
def test_time_grows_only_in_step_with_the_text(unit):
    learn(secret(short="aaaaaaaa1", long="a" * 40 + "1"))
    text = unit * (100_000 // len(unit))
    started = time.process_time()
    redact(text)
    learn({"data": text})
    assert time.process_time() - started < 3
