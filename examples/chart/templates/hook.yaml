{{- $name := printf "%s-converge" .Release.Name }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
rules:
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims]
    verbs: [list, delete]
  {{- range $group, $resource := dict "" "configmaps" "apps" "statefulsets" "policy" "poddisruptionbudgets" }}
  - apiGroups: [{{ quote $group }}]
    resources: [{{ $resource }}]
    resourceNames: [{{ quote $.Release.Name }}]
    verbs: [get, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  annotations:
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  template:
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: OnFailure
      terminationGracePeriodSeconds: 1
      securityContext: {{- include "etcd.podSecurity" . | nindent 8 }}
      containers:
        - name: converge
          image: {{ quote .Values.hookImage }}
          imagePullPolicy: IfNotPresent
          command: [python3, -I, -u, -c, {{ .Files.Get "files/converge.py" | toJson }}]
          args:
            - {{ quote .Release.Name }}
            - {{ include "etcd.domain" . | quote }}
            - {{ int .Values.size | quote }}
          resources:
            requests: {cpu: 20m}
          securityContext: {{- include "etcd.containerSecurity" . | nindent 12 }}
