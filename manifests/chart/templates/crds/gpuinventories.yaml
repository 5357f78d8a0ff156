# Written by `make manifests`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gpuinventories.gpuvet.io
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: gpuvet.io
  scope: Cluster
  names:
    kind: GPUInventory
    plural: gpuinventories
    singular: gpuinventory
    categories:
    - gpuvet
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: GPU
      type: string
      jsonPath: .status.gpus[0].name
    - name: Capability
      type: string
      jsonPath: .status.gpus[0].computeCapability
    - name: Driver
      type: string
      jsonPath: .status.driverVersion
    - name: Claim
      type: string
      jsonPath: .status.claim.status
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: The GPUs of one node, and whether they are what its labels claim.
        properties:
          status:
            type: object
            description: '`gpus` are those that can serve; `displayOnly` cards beside
              them are set aside.'
            required:
            - claim
            properties:
              gpus:
                type: array
                items:
                  type: object
                  required:
                  - index
                  properties:
                    index:
                      type: integer
                    uuid:
                      type: string
                    name:
                      type: string
                    computeCapability:
                      x-kubernetes-preserve-unknown-fields: true
                    memoryMiB:
                      type: integer
                      description: Absent on unified memory, or where it is hidden.
                    migEnabled:
                      type: boolean
                    migDevices:
                      type: array
                      items:
                        type: object
                        properties:
                          uuid:
                            type: string
                          profile:
                            type: string
                            description: Such as 1g.10gb.
                          memoryMiB:
                            type: integer
                    lost:
                      type: boolean
                      description: The driver no longer reaches this GPU.
                    errors:
                      type: object
                      description: Why each missing field could not be read.
                      additionalProperties:
                        type: string
                    pciAddress:
                      type: string
                      description: As nvidia-smi gives it.
                    serial:
                      type: string
                      description: The board's. Consumer cards have none.
              driverVersion:
                type: string
              cudaVersion:
                type: string
              error:
                type: string
                description: Why NVML could not be read at all.
              cause:
                type: string
                description: One word for that error.
              displayOnly:
                type: array
                items:
                  type: object
                  required:
                  - index
                  properties:
                    index:
                      type: integer
                    uuid:
                      type: string
                    name:
                      type: string
                    computeCapability:
                      x-kubernetes-preserve-unknown-fields: true
                    memoryMiB:
                      type: integer
                      description: Absent on unified memory, or where it is hidden.
                    migEnabled:
                      type: boolean
                    migDevices:
                      type: array
                      items:
                        type: object
                        properties:
                          uuid:
                            type: string
                          profile:
                            type: string
                            description: Such as 1g.10gb.
                          memoryMiB:
                            type: integer
                    lost:
                      type: boolean
                      description: The driver no longer reaches this GPU.
                    errors:
                      type: object
                      description: Why each missing field could not be read.
                      additionalProperties:
                        type: string
                    pciAddress:
                      type: string
                      description: As nvidia-smi gives it.
                    serial:
                      type: string
                      description: The board's. Consumer cards have none.
              claim:
                type: object
                required:
                - status
                - reason
                properties:
                  status:
                    type: string
                    enum:
                    - verified
                    - mismatch
                    - unclaimed
                    - unknown
                  reason:
                    type: string
              claims:
                type: array
                items:
                  type: object
                  required:
                  - source
                  - claimed
                  - result
                  properties:
                    source:
                      type: string
                      description: The label or class that makes the claim.
                    claimed:
                      type: string
                    result:
                      type: string
                      enum:
                      - verified
                      - mismatch
                      - unrecognised
                    reason:
                      type: string
              classes:
                type: array
                description: The AcceleratorClasses that the GPUs satisfy.
                items:
                  type: string
              otherClasses:
                type: array
                description: Those that they do not.
                items:
                  type: string
              readUnder:
                type: object
                description: At the last reading that saw GPUs.
                properties:
                  bootId:
                    type: string
                  driverLabel:
                    type: string
            x-kubernetes-map-type: atomic
