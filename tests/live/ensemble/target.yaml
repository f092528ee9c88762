name: ensemble

install:
  kustomize: config/default  # where project.py puts deploy/

operator:
  namespace: ensembles
  deployment: ensemble-conductor
  container: baton
  labels:
    quorum.example.org/role: conductor

resource:
  api_version: quorum.example.org/v2
  kind: Ensemble
  plural: ensembles
  paths:
    size: spec.topology.voters
    profile: spec.timing
  base:
    spec:
      image: gcr.io/etcd-development/etcd:{version}

members:
  labels:
    quorum.example.org/ensemble: of-{name}
  container: store
  client_port: 4001
  peer_port: 7001
  data_dir: /srv/store
  tls_secret: "{name}-pki"
  tls_server_name: "{pod}.ensemble.test"

profiles:
  election_timeouts_ms: {brisk: 1000, patient: 2000}
  default: brisk

cpu_request: 50m

features: [learners, cpu-request, profiles]

limits:
  step_s: 40
  create_s: 40

known_failures:
  - scenario: test_member_is_burstable_with_no_limit
    check: qos
    reason: members ask for 20m
  - scenario: test_bring_up_keeps_a_keyset[1]
    check: durability
    reason: mended long ago
