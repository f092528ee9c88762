apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ensembles.quorum.example.org
spec:
  group: quorum.example.org
  scope: Namespaced
  names: {kind: Ensemble, plural: ensembles}
  versions:
    - name: v2
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [image, topology]
              properties:
                image: {type: string}
                timing: {type: string, enum: [brisk, patient]}
                topology:
                  type: object
                  required: [voters]
                  properties:
                    voters: {type: integer, minimum: 1}
