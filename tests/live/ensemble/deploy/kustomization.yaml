apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: ensembles
namePrefix: ensemble-
resources: [crd.yaml, conductor.yaml]
secretGenerator:
  - name: pki
    files: [ca.crt, tls.crt, tls.key]  # project.py issues them for each run
