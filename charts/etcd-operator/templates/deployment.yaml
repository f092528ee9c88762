{{- $operator := .Values.operator }}
{{- $metricsPort := $operator.metricsPort | default 8080 | int }}
{{- $healthPort := $operator.healthPort | default 8081 | int }}
{{- $flags := dict
  "debounce" $operator.debounce
  "debounce-max-wait" $operator.debounceMaxWait
  "etcd-cpu-request" $operator.etcdCpuRequest
  "platform" $operator.platform
  "image-registry" $operator.imageRegistry
  "watch-namespace" $operator.watchNamespace
  "leader-elect" $operator.leaderElect
  "leader-elect-lease-duration" $operator.leaseDuration
  "log-level" $operator.logLevel
  "metrics-bind-address" (printf ":%d" $metricsPort)
  "health-probe-bind-address" (printf ":%d" $healthPort)
}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: etcd-operator
  namespace: {{ .Release.Namespace }}
  labels:
    app.kubernetes.io/name: etcd-operator
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: etcd-operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: etcd-operator
    spec:
      serviceAccountName: etcd-operator
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: operator
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            {{- /* Not `if $value`: 0, false and "" all mean something. */}}
            {{- range $flag, $value := $flags }}
            {{- if not (kindIs "invalid" $value) }}
            - {{ printf "--%s=%v" $flag $value | quote }}
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            {{- if not (kindIs "invalid" $operator.maxConcurrentReconciles) }}
            - name: MAX_CONCURRENT_RECONCILES
              value: {{ quote $operator.maxConcurrentReconciles }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: {{ $metricsPort }}
            - name: health
              containerPort: {{ $healthPort }}
          readinessProbe:
            httpGet:
              path: /readyz
              port: health
            periodSeconds: 1
            timeoutSeconds: 3
          livenessProbe:
            httpGet:
              path: /healthz
              port: health
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
