# etcd-io/etcd-operator, written from its source at commit 77c7f10.
# Give it --stress-operator-image and --stress-operator-manifests.
name: etcd-io

operator:
  namespace: etcd-operator-system
  deployment: etcd-operator-controller-manager
  container: manager
  labels:
    control-plane: controller-manager
  lease: cc4a0f4b.etcd.io
  workers: 1
  # No metrics_port: it serves metrics over HTTPS, behind a token.

resource:
  api_version: operator.etcd.io/v1alpha1
  kind: EtcdCluster
  plural: etcdclusters
  paths:
    size: spec.size
    version: spec.version
    pod_annotations: spec.podTemplate.metadata.annotations
    options: spec.etcdOptions
    tls: spec.tls
  storage:
    spec:
      storageSpec:
        accessModes: ReadWriteOnce
        volumeSizeRequest: 1Gi
  status:
    member_count: status.memberCount
    leader: status.leaderID
    available_condition: Available
    members: status.members
    member_id: id
    member_healthy: isHealthy
    member_learner: isLearner

members:
  labels:
    app: "{name}"
    controller: "{name}"

# Only an image built after `make gofail-enable` has these.
failpoints:
  port: 22381
  after_add: exceptionAfterMemberAdd
  after_remove: exceptionAfterMemberDelete

settings:
  etcd_repository: --image-registry={value}

# It creates a cluster one member at a time.
limits:
  create_s: 420

features: [learners, status, volumes, upgrades]
