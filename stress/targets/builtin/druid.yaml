# gardener/etcd-druid, as of commit 5b90b4a7.
# Give it --stress-operator-image, and its charts folder as --stress-operator-manifests.
name: druid

install:
  helm:
    values:
      image: {repository: "{image_repository}", tag: "{image_tag}"}
      enabledOperatorConfig: false   # with its config file, it ignores its flags
      featureGates: {UpgradeEtcdVersion: true}   # etcd 3.5, where it would run 3.4

# etcd is compiled into the wrapper, so the resource has no version.
images:
  - europe-docker.pkg.dev/gardener-project/public/gardener/etcd-wrapper:v0.8.0
  - europe-docker.pkg.dev/gardener-project/public/gardener/etcdbrctl:v0.43.0

operator:
  namespace: etcd-druid
  deployment: etcd-druid
  container: etcd-druid
  labels:
    gardener.cloud/role: etcd-druid
  lease: druid-leader-election
  metrics_port: 8080
  # No `workers`: it has three, and none waits on a cluster.

resource:
  api_version: druid.gardener.cloud/v1alpha1
  kind: Etcd
  plural: etcds
  paths:
    size: spec.replicas
  base:
    spec:
      labels: {app: etcd}
      storageCapacity: 1Gi
      # At its default of 100m a pod, a node with 2 cores has room for about 11 members.
      etcd:
        resources: {requests: {cpu: 25m, memory: 64Mi}}
      backup:
        resources: {requests: {cpu: 5m, memory: 64Mi}}
  cpu_request:
    spec:
      etcd: {resources: {requests: {cpu: "{value}"}}}
  status:
    # No member_count: status.replicas falls during a rollout.
    ready_count: status.readyReplicas
    members: status.members
    member_id: id
    member_healthy: status
    healthy_words: [Ready]
    member_leader: role
    leader_words: [Leader]
    available_condition: Ready

members:
  labels:
    app.kubernetes.io/part-of: "{name}"
    app.kubernetes.io/component: etcd-statefulset
  data_dir: /var/etcd/data/new.etcd
  client_service: "{name}-client"

cpu_request: 25m

strategy:
  scales_in: false
  scales_to_zero: true
  guards_against_autoscaler: false
  restarts_on_resize: true   # the size is in the members' config
  after_edit:
    metadata: {annotations: {druid.gardener.cloud/operation: reconcile}}

# From its own timers.
limits:
  create_s: 240      # each sidecar first looks for an existing cluster, for about 70 s
  step_s: 120
  recovery_s: 180    # so does one that restarts without quorum, and then takes 40 s for its config
  status_lag_s: 90   # a member's Lease counts for 60 s, and the status is written every 15 s
  unready_s: 30      # the readiness probe starts after 15 s, and runs every 5 s

conditions:
  quorum_lost: {type: Ready, status: "False", reason: QuorumLost}

features:
  - learners
  - status
  - volumes
  - disruption-budget
  - cpu-request
  - data-loss-recovery
  - metrics
