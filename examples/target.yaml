# A target for an imaginary operator. Copy it into your repository, edit it, and run:
#
#     etcd-stress run -m tier1 --stress-target=target.yaml --stress-operator-manifests=config/default
#
# docs/targets.md lists every key.
name: my-operator

# With this section, --stress-operator-manifests is not needed. Paths are relative to this file.
# install:
#   kustomize: config/default
#   manifests: [deploy/crd.yaml, deploy/operator.yaml]
#   helm:
#     chart: charts/my-operator
#     values: {replicas: 1}

# Nodes cannot pull. List any other local image that the operator or its members need.
images: []

operator:
  namespace: my-operator-system
  deployment: my-operator
  container: manager
  labels:
    app.kubernetes.io/name: my-operator
  image: my-operator:dev
  lease: my-operator.example.com
  metrics_port: 8080
  workers: 1

resource:
  api_version: db.example.com/v1
  kind: Etcd
  plural: etcds
  paths:
    size: spec.replicas
    version: spec.etcd.version
  version_prefix: ""  # this operator wants 3.5.16, not v3.5.16
  base:  # in every resource
    spec:
      clusterToken: "{namespace}-{name}"
  storage:  # added when a scenario asks for volumes
    spec:
      volume:
        size: 1Gi
  cpu_request:  # added when the QoS study varies the members' request
    spec:
      resources: {requests: {cpu: "{value}"}}
  status:
    member_count: status.replicas
    available_condition: Ready

members:
  labels:
    db.example.com/cluster: "{name}"
  image: gcr.io/etcd-development/etcd:{version}
  container: etcd
  data_dir: /var/lib/etcd

# gofail sites, for crashes at exact points.
failpoints:
  port: 22381
  after_add: afterMemberAdd
  after_remove: afterMemberRemove

limits:
  step_s: 90
  planned_gap_timeouts: 1.5

settings:
  workers: --workers={value}

# A scenario for a feature that is not claimed here is skipped. The safety checks always apply.
features:
  - learners
  - status
  - volumes
  - worker-pool
  - metrics

known_failures:
  - scenario: test_churn_keeps_quorum_and_data
    check: durability
    reason: a member that returns after scale-in reuses its old volume
