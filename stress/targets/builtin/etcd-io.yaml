# etcd-io/etcd-operator, as of commit 77c7f10.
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
    member_leader: isLeader
    ready_count: status.readyReplicas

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

# docs/findings.md shows each without the harness.
known_failures:
  - &leader {scenario: test_scale_in_when_the_leaver_leads, check: elections,
             reason: the leader is removed with no transfer}
  - {<<: *leader, check: write-gap}

  - &volume {scenario: test_3_1_3_on_volumes, check: converged,
             reason: a new member gets the volume of a removed one}
  - {<<: *volume, check: restarts}
  - {<<: *volume, check: status}
  - {<<: *volume, scenario: test_3_2_and_3_again_at_once}
  - {<<: *volume, scenario: test_3_2_and_3_again_at_once, check: restarts}
  - {<<: *volume, scenario: test_3_2_and_3_again_at_once, check: status}

  - &version {scenario: test_edit_of_the_version_alone_reaches_every_member, check: converged,
              reason: an edit of the version alone is ignored}
  - {<<: *version, scenario: test_minor_upgrade_of_a_grown_cluster}

  - {scenario: test_scale_in_with_the_top_member_down, check: converged,
     reason: one dead member blocks scaling}

  - &dead {scenario: test_status_shows_a_member_that_is_down, check: status,
           reason: a dead member reads as healthy for 30 s}
  - {<<: *dead, scenario: test_scale_in_with_the_top_member_down}
  - {<<: *dead, scenario: test_scale_in_keeps_quorum_when_a_survivor_is_down}
  - {<<: *dead, scenario: test_status_is_not_available_with_every_member_down}
  - {<<: *dead, scenario: test_status_is_not_available_with_every_member_down, check: says-so}

  - {scenario: test_stuck_cluster_does_not_hold_up_the_next, check: not-held-up,
     reason: its one worker waits for the members that it cannot reach}

  - &waits {scenario: test_late_pod_keeps_its_learner, check: status,
            reason: the status is not written while it waits for a pod}
  - {<<: *waits, scenario: test_member_joins_by_a_snapshot_that_takes_long}

  - &old {scenario: test_leader_partitioned, check: status,
          reason: the status keeps the old leader}
  - {<<: *old, scenario: test_status_follows_the_leader_through_every_member}

  # It depends on how the members' ids sort, so any cluster of several can show it.
  - {scenario: "*", check: status, saying: flagged as leader,
     reason: isLeader is on the wrong entry}

  # Any schedule or sweep that moves or stops a member can show these.
  - &lingers {scenario: test_schedule, check: status,
              reason: the old leader or a dead member lingers in the status}
  - {<<: *lingers, scenario: test_sweep}
