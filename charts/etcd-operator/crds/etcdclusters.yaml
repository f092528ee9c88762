apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: etcdclusters.operator.etcd.io
spec:
  group: operator.etcd.io
  scope: Namespaced
  names:
    kind: EtcdCluster
    listKind: EtcdClusterList
    plural: etcdclusters
    singular: etcdcluster
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Size, type: integer, jsonPath: .spec.size}
        - {name: Ready, type: integer, jsonPath: .status.readyReplicas}
        - {name: Version, type: string, jsonPath: .status.currentVersion}
        - {name: Profile, type: string, jsonPath: .status.profile}
        - name: Available
          type: string
          jsonPath: .status.conditions[?(@.type=="Available")].status
        - name: Progress
          type: string
          jsonPath: .status.conditions[?(@.type=="Progressing")].reason
        - name: Spec
          type: string
          jsonPath: .status.conditions[?(@.type=="SpecAccepted")].reason
        - {name: Leader, type: string, jsonPath: .status.leaderID, priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: An etcd cluster.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [size, version]
              properties:
                size:
                  description: How many members. An odd number makes the best use of them.
                  type: integer
                  minimum: 1
                  maximum: 15
                version:
                  description: The image's tag, such as v3.5.26.
                  type: string
                imageRegistry:
                  description: The image, without its tag.
                  type: string
                etcdOptions:
                  description: More flags for etcd. Timers and the operator's own are refused.
                  type: array
                  items: {type: string}
                storageSpec:
                  description: A claim for each member. Without it, data lasts as long as the pod.
                  type: object
                  required: [volumeSizeRequest]
                  properties:
                    accessModes:
                      type: string
                      enum: [ReadWriteOnce, ReadWriteOncePod, ReadWriteMany]
                    storageClassName: {type: string}
                    pvcName:
                      description: Not supported, and refused with a condition.
                      type: string
                    volumeSizeRequest:
                      x-kubernetes-int-or-string: true
                      pattern: '^[0-9]+(\.[0-9]+)?([KMGTPE]i|[kMGTPE]|[eE][0-9]+)?$'
                    volumeSizeLimit:
                      x-kubernetes-int-or-string: true
                      pattern: '^[0-9]+(\.[0-9]+)?([KMGTPE]i|[kMGTPE]|[eE][0-9]+)?$'
                tls:
                  description: For clients and peers. It can't be turned on or off later.
                  type: object
                  properties:
                    provider: {type: string, description: '`auto`, the default, or `secrets`.'}
                    providerCfg:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        autoCfg:
                          type: object
                          properties:
                            commonName: {type: string, maxLength: 64}
                            organizations:
                              type: array
                              items: {type: string, minLength: 1, maxLength: 64}
                            altNames:
                              type: object
                              properties:
                                dnsNames:
                                  type: array
                                  items: {type: string, pattern: '^[A-Za-z0-9*._-]+$'}
                                ipAddresses: {type: array, items: {type: string}}
                            validityDuration: {type: string, description: 365d by default.}
                            caBundleSecret:
                              description: Its ca.crt is trusted too.
                              type: string
                        secretsCfg:
                          description: Secrets that each hold tls.crt, tls.key and ca.crt.
                          type: object
                          properties:
                            serverSecret: {type: string}
                            peerSecret: {type: string}
                            clientSecret: {type: string, description: For the operator itself.}
                    rotation:
                      description: For `auto`.
                      type: object
                      properties:
                        certificates: {type: string, description: Change it to renew them now.}
                        ca: {type: string, description: Change it to replace the CA.}
                        overlap:
                          description: Clients' time to read their Secret again. 5m by default.
                          type: string
                snapshots:
                  description: With it, a lone member is evicted only in a maintenance window.
                  type: object
                  required: [claimName]
                  properties:
                    claimName: {type: string, minLength: 1}
                    request:
                      description: Each new name takes one snapshot.
                      type: string
                      pattern: '^[a-z0-9][a-z0-9.-]{0,62}$'
                    timeout:
                      description: 10m by default.
                      type: string
                      pattern: '^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$'
                restore:
                  description: The snapshot that a new cluster starts from. It is ignored later.
                  type: object
                  required: [claimName, file]
                  properties:
                    claimName: {type: string, minLength: 1}
                    file:
                      type: string
                      pattern: '^[A-Za-z0-9_][A-Za-z0-9._-]*(/[A-Za-z0-9_][A-Za-z0-9._-]*)*$'
                    bumpRevision: {type: integer, format: int64, minimum: 1}
                podTemplate:
                  type: object
                  properties:
                    metadata:
                      description: Reaches running pods with no restart.
                      type: object
                      properties:
                        labels: {type: object, additionalProperties: {type: string}}
                        annotations: {type: object, additionalProperties: {type: string}}
                    spec:
                      description: Where members run. A change is rolled out.
                      type: object
                      properties:
                        affinity: {type: object, x-kubernetes-preserve-unknown-fields: true}
                        nodeSelector: {type: object, additionalProperties: {type: string}}
                        tolerations:
                          type: array
                          items: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                currentReplicas: {type: integer, description: Pods that exist.}
                readyReplicas: {type: integer, description: Pods that are ready.}
                memberCount: {type: integer, description: Members in etcd's own list.}
                currentVersion: {type: string, description: The oldest version that runs.}
                clusterID: {type: string, description: Set once the cluster has formed.}
                leaderID: {type: string}
                profile: {type: string, description: The tuning profile that all members run.}
                members:
                  type: array
                  items:
                    type: object
                    required: [id, isHealthy]
                    properties:
                      name: {type: string}
                      id: {type: string}
                      version: {type: string}
                      isHealthy: {type: boolean}
                      isLearner: {type: boolean}
                      isLeader: {type: boolean}
                snapshots:
                  description: The latest, the oldest first.
                  type: array
                  items:
                    type: object
                    required: [name, file, phase, startTime]
                    properties:
                      name: {type: string}
                      file: {type: string}
                      phase: {type: string, enum: [Running, Complete, Failed]}
                      message: {type: string}
                      startTime: {type: string, format: date-time}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
