# A target with no operator: each cluster is a release of the chart beside this file.
# docs/charts.md explains it.
#
# After each installation and upgrade, a Job runs chart/files/converge.py. Nothing runs between
# upgrades, so the chart does not replace a member that has lost its data. It has no TLS, and
# `helm uninstall` deletes its volumes.
name: example-chart

install:
  helm:
    chart: chart

# Paths and bodies address the chart's values.
resource:
  paths:
    size: size
    version: image.tag
    options: options
  base:
    hookImage: "{python_image}"
  storage:
    volume: {size: 1Gi}
  cpu_request:
    cpuRequest: "{value}"

# These must not select the pods of hooks.
members:
  labels:
    app.kubernetes.io/name: etcd
    app.kubernetes.io/instance: "{name}"

strategy:
  guards_against_autoscaler: false
  finishes_edits: true  # one `helm upgrade` ends before the next begins

cpu_request: 50m

features:
  - learners
  - volumes
  - volume-cleanup
  - disruption-budget
  - cpu-request
  - upgrades
  - rollouts
