{{- /* Helm writes these two for a new cluster. After that they are the hook's, and helm keeps them. */}}
{{- $name := .Release.Name }}
{{- $size := int .Values.size }}
{{- if lt $size 1 }}{{ fail "size must be 1 or more" }}{{ end }}
{{- $pods := list }}
{{- $peers := list }}
{{- range until $size }}
{{- $pod := printf "%s-%d" $name . }}
{{- $pods = append $pods $pod }}
{{- $peers = append $peers (printf "%s=http://%s.%s:2380" $pod $pod (include "etcd.domain" $)) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name | quote }}
  labels: {{- include "etcd.labels" . | nindent 4 }}
data:
  {{- with lookup "v1" "ConfigMap" .Release.Namespace $name }}
  {{- toYaml .data | nindent 2 }}
  {{- else }}
  ETCD_INITIAL_CLUSTER: {{ join "," $peers | quote }}
  ETCD_INITIAL_CLUSTER_STATE: new
  {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name | quote }}
  labels: {{- include "etcd.labels" . | nindent 4 }}
spec:
  {{- with lookup "policy/v1" "PodDisruptionBudget" .Release.Namespace $name }}
  {{- toYaml .spec | nindent 2 }}
  {{- else }}
  minAvailable: {{ if eq $size 1 }}0{{ else }}{{ add1 (div $size 2) }}{{ end }}
  selector:
    matchExpressions:
      - key: statefulset.kubernetes.io/pod-name
        operator: In
        values: {{ toJson $pods }}
  {{- end }}
