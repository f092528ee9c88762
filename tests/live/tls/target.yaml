# Three members from plain manifests, which serve only clients with a certificate.
name: plain-tls

install:
  manifests: [etcd.yaml]

certificates:
  ca: {}
  member: {issuer: ca, dns_names: ["*.{name}.{namespace}.svc.cluster.local"]}
  client: {issuer: ca, usages: [client]}

objects:
  - apiVersion: v1
    kind: Secret
    metadata: {name: ca}
    stringData: {bundle.crt: "{ca.crt}"}
  - apiVersion: v1
    kind: Secret
    metadata: {name: client}
    stringData: {tls.crt: "{client.crt}", tls.key: "{client.key}"}
  - apiVersion: v1
    kind: Secret
    metadata: {name: "{name}-member"}
    stringData: {ca.crt: "{ca.crt}", tls.crt: "{member.crt}", tls.key: "{member.key}"}

resource:
  api_version: apps/v1
  kind: StatefulSet
  plural: statefulsets
  paths:
    size: spec.replicas
    version: spec.template.spec.containers[name=etcd].image
  version_format: "gcr.io/etcd-development/etcd:{version}"

members:
  labels: {app: "{name}"}
  tls:
    ca: {secret: ca, key: bundle.crt}
    certificate: {secret: client}
    key: {secret: client}
  tls_server_name: "{pod}.{name}.{namespace}.svc.cluster.local"

strategy:
  sizes: [3]

features: [volumes]
