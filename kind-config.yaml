# The cluster that the tiers run on. Add `- role: worker` lines for more nodes.
# The harness adds the name, the image, the volume folder and the pod network.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes:
  - role: control-plane
