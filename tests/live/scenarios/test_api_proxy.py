"""The API proxy between real clients and the real API server."""

import pytest

from stress.clients.kube import PODS, SERVICE_ACCOUNTS
from stress.cluster import proxying
from stress.cluster.deploy import is_ready
from stress.errors import StressError
from stress.record.events import ApiCall
from stress.record.run_folder import EVENTS

pytestmark = [pytest.mark.tier1, pytest.mark.needs(proxy=True, node_access=True)]

OBJECTS = """
apiVersion: v1
kind: Pod
metadata: {name: server}
spec:
  terminationGracePeriodSeconds: 0
  containers:
    - name: server
      image: "{python_image}"
      command: [python3, -m, http.server, "8000"]
      readinessProbe: {tcpSocket: {port: 8000}, periodSeconds: 1}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: more}
rules:
  - apiGroups: [""]
    resources: [serviceaccounts, secrets, pods, pods/exec, pods/portforward]
    verbs: [get, create]
"""
KUBECTL = """
address=$1 token=$2 namespace=$3 websockets=$4; shift 4
export KUBECTL_REMOTE_COMMAND_WEBSOCKETS=$websockets KUBECTL_PORT_FORWARD_WEBSOCKETS=$websockets
ask=(kubectl --kubeconfig=/dev/null --server="https://$address" --token="$token"
     --certificate-authority=/etc/kubernetes/pki/ca.crt --namespace="$namespace")
if [[ $1 != port-forward ]]; then exec "${ask[@]}" "$@"; fi
coproc timeout 20 "${ask[@]}" "$@"
trap "kill $COPROC_PID" EXIT
read -r _ _ local _ <&"${COPROC[0]}"
exec 3<>"/dev/tcp/${local/://}"
printf 'HEAD / HTTP/1.0\\r\\n\\r\\n' >&3
head -n 1 <&3
"""
PASSWORD = "only-in-the-body-4711"


def test_kubectl_has_the_operators_rights_and_no_others(etcd):
    testbed, namespace = etcd.context.testbed, etcd.context.namespace
    node = testbed.nodes[0]
    *_, home, account = proxying.account_of(testbed.deployment, etcd.target).split(":")

    def token_of(where, name):
        asking = SERVICE_ACCOUNTS.path(where, name, "token")
        return testbed.kube.request("POST", asking, {"spec": {}})["status"]["token"]

    own = token_of(home, account)

    def kubectl(*words, token=own, websockets="true"):
        address = f"{node.address}:{proxying.PROXY_PORT}"
        try:
            return node.shell(KUBECTL, address, token, namespace, websockets, *words)
        except StressError as error:
            return str(error).partition("\n")[0]

    etcd.apply(OBJECTS)
    etcd.eventually("pod", "the pod is Ready", lambda: any(map(is_ready, etcd.objects(PODS))))
    make_account = "create", "serviceaccount", "made"
    assert "cannot create resource" in kubectl(*make_account)
    stranger = token_of(namespace, "default")
    assert "serves only the operator" in kubectl("get", "--raw=/version", token=stranger)

    etcd.apply(
        {
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "RoleBinding",
            "metadata": {"name": "more"},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "more"},
            "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": home}],
        }
    )
    etcd.eventually("rights", "it is allowed", lambda: "made created" in kubectl(*make_account))
    assert "created" in kubectl(
        "create", "secret", "generic", "made", f"--from-literal=k={PASSWORD}"
    )
    for websockets in ("true", "false"):  # false is SPDY
        said = kubectl("exec", "server", "--", "python3", "-c", "print(6*7)", websockets=websockets)
        assert said == "42\n"
        assert "200 OK" in kubectl("port-forward", "server", ":8000", websockets=websockets)

    seen = {(c.verb, c.kind, c.name, c.status) for c in etcd.record().of(ApiCall) if not c.outside}
    made = {("serviceaccounts", 403), ("serviceaccounts", 201), ("secrets", 201)}
    assert seen == {("create", kind, "made", status) for kind, status in made}
    record = (etcd.context.folder / EVENTS).read_text()
    assert PASSWORD not in record
    assert own.split(".")[2] not in record
