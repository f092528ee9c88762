# cozystack/etcd-operator, as of commit a371f0c.
# Give it --stress-operator-image, and its charts/etcd-operator as --stress-operator-manifests.
name: cozystack

install:
  helm:
    values:
      kubeRbacProxy: {enabled: false}
      image: {repository: "{image_repository}", tag: "{image_tag}"}

operator:
  namespace: etcd-operator-system
  deployment: etcd-operator
  container: manager
  labels:
    app.kubernetes.io/name: etcd-operator
  lease: aa20b3a9.etcd-operator.cozystack.io
  metrics_port: 8080
  workers: 1

resource:
  api_version: etcd-operator.cozystack.io/v1alpha2
  kind: EtcdCluster
  plural: etcdclusters
  paths:
    size: spec.replicas
    version: spec.version
  version_prefix: ""
  base:
    spec:
      storage: {medium: Memory, size: 256Mi}
      # At its default of 100m, a node with 2 cores has room for about 11 members.
      resources: {requests: {cpu: 25m, memory: 64Mi}}
  storage:
    spec:
      storage: {medium: "", size: 1Gi}
  cpu_request:
    spec:
      resources: {requests: {cpu: "{value}"}}
  status:
    ready_count: status.readyMembers
    available_condition: Available

members:
  labels:
    etcd-operator.cozystack.io/cluster: "{name}"
    app.kubernetes.io/name: etcd   # the pods of snapshot Jobs have the first label too
  image: quay.io/coreos/etcd:{version}
  client_service: "{name}-client"

tls:
  resource:
    spec:
      tls:
        client:
          serverSecretRef: {name: "{name}-member"}
          operatorClientSecretRef: {name: client}
        peer:
          secretRef: {name: "{name}-member"}
  secret: client
  server_name: "{pod}.{name}.{namespace}.svc"
  certificates:
    ca: {}
    client: {issuer: ca, usages: [client]}
    member:
      issuer: ca
      dns_names:
        - "*.{name}.{namespace}.svc"
        - "*.{name}.{namespace}.svc.cluster.local"
        - "{name}.{namespace}.svc"
        - "{name}-client.{namespace}.svc"
        - localhost
      ips: [127.0.0.1]
  objects:
    - apiVersion: v1
      kind: Secret
      metadata: {name: client}
      stringData: {ca.crt: "{ca.crt}", tls.crt: "{client.crt}", tls.key: "{client.key}"}
    - apiVersion: v1
      kind: Secret
      metadata: {name: "{name}-member"}
      stringData: {ca.crt: "{ca.crt}", tls.crt: "{member.crt}", tls.key: "{member.key}"}

snapshots:
  take:
    apiVersion: etcd-operator.cozystack.io/v1alpha2
    kind: EtcdSnapshot
    metadata: {name: "{snapshot}"}
    spec:
      clusterRef: {name: "{name}"}
      destination: {pvc: {claimName: "{claim}"}}
  phase: status.phase
  restore:
    spec:
      bootstrap:
        restore:
          source: {pvc: {claimName: "{claim}", subPath: "{snapshot}.db"}}

cpu_request: 25m

settings:
  etcd_repository: --etcd-image-repository={value}

strategy:
  leaves_first: newest
  keeps_names: false
  finishes_edits: true
  scales_to_zero: true
  guards_against_autoscaler: false
  replaces_within_s: 300   # after the fifth restart, which the kubelet's back-off puts at 150 s or more

limits:
  status_lag_s: 30   # it follows the readiness probe: three failures, 5 s apart
  unready_s: 20

conditions:
  quorum_lost: {type: Available, status: "False", reason: QuorumLost}

features:
  - learners
  - status
  - volumes
  - volume-cleanup
  - disruption-budget
  - cpu-request
  - data-loss-recovery
  - self-healing
  - certificate-rotation
  - metrics

# docs/findings.md shows each without the harness.
known_failures:
  - &second {scenario: test_founder_loses_its_data_while_cut_off, check: durability,
             reason: an emptied founder starts a second cluster}
  - {<<: *second, check: linearizable}
  - {<<: *second, check: watches}
  - {<<: *second, check: leases-live}

  - &leader {scenario: test_scale_in_when_the_leaver_leads, check: elections,
             saying: removed with no transfer, reason: the leader is removed with no transfer}
  - {<<: *leader, check: write-gap, saying: ""}

  # Any creation or growth can show these.
  - &budget {scenario: "*", check: disruption-budget, saying: the budget kept,
             reason: the budget is not written while the cluster grows}
  - {<<: *budget, saying: there was no disruption budget}

  - &count {scenario: test_one_edit_from_1_to_7, check: status, saying: number of ready members,
            reason: the status is not written while the cluster grows}
  - {<<: *count, scenario: test_churn_1_3_7_3_1}
  - {<<: *count, scenario: test_target_reversed_mid_scale}

  - &available {scenario: test_quorum_lost_for_good_changes_nothing, check: says-so,
                reason: a cluster with no quorum reads as available}
  - {<<: *available, scenario: test_status_is_not_available_with_every_member_down}
  - {<<: *available, scenario: test_status_is_not_available_with_every_member_down, check: status}

  - {scenario: test_pod_that_ends_and_stays_is_made_again, check: converged,
     reason: a pod that has ended is never made again}

  - {scenario: test_restored_cluster_has_the_snapshot_and_a_later_revision,
     check: restored-revision, reason: a restore takes the revision back}

  - {scenario: test_stuck_cluster_does_not_hold_up_the_next, check: not-held-up,
     reason: its one worker waits for the members that it cannot reach}
