{{- $only := .Values.operator.watchNamespace }}
{{- $role := ternary "ClusterRole" "Role" (empty $only) -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: etcd-operator
  namespace: {{ .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}
metadata:
  name: etcd-operator
  {{- with $only }}
  namespace: {{ . }}
  {{- end }}
rules:
  - apiGroups: [operator.etcd.io]
    resources: [etcdclusters]
    verbs: [get, list, watch]
  - apiGroups: [operator.etcd.io]
    resources: [etcdclusters/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, patch]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, update]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
metadata:
  name: etcd-operator
  {{- with $only }}
  namespace: {{ . }}
  {{- end }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $role }}
  name: etcd-operator
subjects:
  - kind: ServiceAccount
    name: etcd-operator
    namespace: {{ .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: etcd-operator-election
  namespace: {{ .Release.Namespace }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]  # which can't be limited by name
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [etcd-operator]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: etcd-operator-election
  namespace: {{ .Release.Namespace }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: etcd-operator-election
subjects:
  - kind: ServiceAccount
    name: etcd-operator
    namespace: {{ .Release.Namespace }}
