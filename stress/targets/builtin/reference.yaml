# The operator in this package.
name: reference

install:
  helm:
    chart: shipped:charts/etcd-operator

operator:
  namespace: etcd-operator-system
  deployment: etcd-operator
  container: operator
  labels:
    app.kubernetes.io/name: etcd-operator
  build: true
  lease: etcd-operator
  metrics_port: 8080
  workers: 5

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
    member_leader: isLeader
    ready_count: status.readyReplicas

members:
  labels:
    app.kubernetes.io/name: etcd
    app.kubernetes.io/instance: "{name}"
  client_service: "{name}-client"

tls:
  resource:
    spec:
      tls: {provider: auto, rotation: {overlap: 3s}}   # the observer follows within a second
  secret: "{name}-client-tls"
  server_name: "{pod}.{name}.{namespace}.svc"
  rotate_certificates: {spec: {tls: {rotation: {certificates: "{edit}"}}}}
  rotate_ca: {spec: {tls: {rotation: {ca: "{edit}"}}}}

snapshots:
  take: {spec: {snapshots: {claimName: "{claim}", request: "{snapshot}"}}}
  phase: status.snapshots[name={snapshot}].phase
  file: status.snapshots[name={snapshot}].file
  restore: {spec: {restore: {claimName: "{claim}", file: "{file}"}}}
  before_maintenance: {spec: {snapshots: {claimName: "{claim}", timeout: "{timeout_s}s"}}}

failpoints:
  port: 22381
  after_add: exceptionAfterMemberAdd
  after_remove: exceptionAfterMemberDelete
  after_promote: afterMemberPromote
  sites:
    afterLeaderMove: shrink
    afterPodCreate: grow
    afterPodDelete: shrink
    afterPodPatch: annotate
    afterClaimCreate: grow
    afterClaimDelete: shrink
    afterConfigWrite: grow
    afterServiceWrite: create
    afterBudgetWrite: grow
    afterStatusWrite: grow

profiles:
  election_timeouts_ms: {default: 1000, slow: 2500}
  default: default
  config_map: "{name}-tuning"
  key: profile
  status_path: status.profile

settings:
  cpu_request: --etcd-cpu-request={value}
  workers: --max-concurrent-reconciles={value}
  debounce: --debounce={value}
  debounce_max_wait: --debounce-max-wait={value}
  platform: --platform={value}
  etcd_repository: --image-registry={value}

cpu_request: 50m

features:
  - learners
  - status
  - volumes
  - volume-cleanup
  - disruption-budget
  - cpu-request
  - worker-pool
  - debounce
  - profiles
  - upgrades
  - rollouts
  - pod-annotations
  - data-loss-recovery
  - self-healing
  - step-reasons
  - certificate-rotation
  - ca-rotation
  - spec-validation
  - spread
  - metrics

conditions:
  unsupported_tls: {type: SpecAccepted, status: "False", reason: UnsupportedTLS}
  timers_in_options: {type: SpecAccepted, status: "False", reason: TimersInOptions}
  unsafe_upgrade: {type: SpecAccepted, status: "False", reason: UnsafeUpgrade}
  downgrade: {type: SpecAccepted, status: "False", reason: UnsupportedDowngrade}
  skipped_minor: {type: SpecAccepted, status: "False", reason: SkippedMinorVersion}
  quorum_lost: {type: Available, status: "False", reason: QuorumLost}
  read_only: {type: Degraded, status: "True", reason: AlarmRaised}
  snapshot_taken: {type: SnapshotTaken, status: "True", reason: Complete}
  snapshot_failed: {type: SnapshotTaken, status: "False", reason: Failed}

events:
  invalid_profile: InvalidProfile
  rollout_outage: RolloutOutage
  even_size: EvenSize
