# Three workers, so that three members can spread and one node can be drained:
#   pytest -k drain --stress-kind-config examples/kind-multi-node.yaml
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes:
  - role: control-plane
  - role: worker
  - role: worker
  - role: worker
