apiVersion: v1
kind: ServiceAccount
metadata:
  name: conductor
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: conductor
rules:
  - apiGroups: [quorum.example.org]
    resources: [ensembles]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, create, delete]
  - apiGroups: [""]
    resources: [secrets, services]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: conductor
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: conductor}
subjects:
  - {kind: ServiceAccount, name: conductor}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: conductor
spec:
  replicas: 1
  selector:
    matchLabels:
      quorum.example.org/role: conductor
  template:
    metadata:
      labels:
        quorum.example.org/role: conductor
    spec:
      serviceAccountName: conductor
      terminationGracePeriodSeconds: 1
      containers:
        - name: baton
          image: ensemble:dev
          args: [--pki=/pki]
          resources:
            requests: {cpu: 50m}
          volumeMounts:
            - {name: pki, mountPath: /pki}
      volumes:
        - name: pki
          secret: {secretName: pki}
