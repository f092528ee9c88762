apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "etcd.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true  # members must find each other to become ready
  selector: {{- include "etcd.labels" . | nindent 4 }}
  ports:
    - {name: client, port: 2379}
    - {name: peer, port: 2380}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "etcd.labels" . | nindent 4 }}
spec:
  # Only the hook changes this, in step with etcd's own list of members.
  {{- with lookup "apps/v1" "StatefulSet" .Release.Namespace .Release.Name }}
  replicas: {{ .spec.replicas }}
  {{- else }}
  replicas: {{ int .Values.size }}
  {{- end }}
  serviceName: {{ .Release.Name | quote }}
  podManagementPolicy: Parallel  # no member is ready until a quorum has started
  updateStrategy:
    type: OnDelete  # a rolling update would stop a member while another is down
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Retain}
  selector:
    matchLabels: {{- include "etcd.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "etcd.labels" . | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # etcd would read ETCD_* variables as flags
      terminationGracePeriodSeconds: 12
      securityContext: {{- include "etcd.podSecurity" . | nindent 8 }}
      dnsConfig:
        options: [{name: timeout, value: "1"}, {name: attempts, value: "1"}]
      containers:
        - name: etcd
          image: {{ printf "%s:%s" .Values.image.repository .Values.image.tag | quote }}
          imagePullPolicy: IfNotPresent
          command: [/usr/local/bin/etcd]
          args:
            - --name=$(POD)
            - --data-dir=/var/lib/etcd/data
            - --listen-client-urls=http://0.0.0.0:2379
            - --listen-peer-urls=http://0.0.0.0:2380
            - --listen-metrics-urls=http://0.0.0.0:2381
            - --advertise-client-urls=http://$(POD).{{ include "etcd.domain" . }}:2379
            - --initial-advertise-peer-urls=http://$(POD).{{ include "etcd.domain" . }}:2380
            - --initial-cluster-token={{ include "etcd.domain" . }}
            {{- range .Values.options }}
            - {{ toJson . }}
            {{- end }}
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          envFrom:
            - configMapRef: {name: {{ .Release.Name | quote }}}
          ports:
            - {name: client, containerPort: 2379}
            - {name: peer, containerPort: 2380}
          readinessProbe:
            httpGet: {path: /readyz, port: 2381}
            periodSeconds: 1
            failureThreshold: 2
          resources:
            requests: {cpu: {{ .Values.cpuRequest | quote }}}
          securityContext: {{- include "etcd.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/etcd}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.volume.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.volume.size | quote }}}
