apiVersion: v1
kind: Service
metadata: {name: "{name}"}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: "{name}"}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: "{name}"}
spec:
  replicas: 3
  serviceName: "{name}"
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: "{name}"}
  template:
    metadata:
      labels: {app: "{name}"}
    spec:
      enableServiceLinks: false
      containers:
        - name: etcd
          image: "gcr.io/etcd-development/etcd:{version}"
          command: [/usr/local/bin/etcd]
          args:
            - --name=$(POD)
            - --data-dir=/var/lib/etcd/data
            - --listen-client-urls=https://0.0.0.0:2379
            - --listen-peer-urls=http://0.0.0.0:2380
            - --advertise-client-urls=https://$(POD).$(DOMAIN):2379
            - --initial-advertise-peer-urls=http://$(POD).$(DOMAIN):2380
            - "--initial-cluster={name}-0=http://{name}-0.$(DOMAIN):2380,{name}-1=http://{name}-1.$(DOMAIN):2380,{name}-2=http://{name}-2.$(DOMAIN):2380"
            - --client-cert-auth
            - --trusted-ca-file=/tls/ca.crt
            - --cert-file=/tls/tls.crt
            - --key-file=/tls/tls.key
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - {name: DOMAIN, value: "{name}.{namespace}.svc.cluster.local"}
          volumeMounts:
            - {name: data, mountPath: /var/lib/etcd}
            - {name: tls, mountPath: /tls}
      volumes:
        - name: tls
          secret: {secretName: "{name}-member"}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
