image:
  repository: etcd-stress/operator
  tag: ""  # empty: the chart's appVersion
  pullPolicy: IfNotPresent

replicas: 1

# docs/operator-flags.md describes each. A null leaves the operator's own default.
operator:
  maxConcurrentReconciles: 5  # feeds MAX_CONCURRENT_RECONCILES, so 0 is unlimited
  debounce: "0"
  debounceMaxWait: "0"
  etcdCpuRequest: 50m  # a change is rolled out; a malformed value means no request
  platform: ""
  imageRegistry: ""
  watchNamespace: ""  # if set, the chart grants a Role instead of a ClusterRole
  leaderElect: true
  leaseDuration: 15s  # --leader-elect-lease-duration
  logLevel: info
  metricsPort: 8080  # of --metrics-bind-address
  healthPort: 8081  # of --health-probe-bind-address

resources:
  requests:
    cpu: 100m
    memory: 96Mi

extraArgs: []  # these come last, and the last flag wins
extraEnv: []  # as in a container: name, and value or valueFrom
