apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: fp8}
spec:
  limits: {nvidia.com/gpu: 8}
  template:
    metadata:
      labels: {preset.gpuvet.io/qwen3-5-9b-fp8: eligible}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: gpu}
      requirements:
        - {key: karpenter.k8s.aws/instance-family, operator: In, values: [g6e]}
      startupTaints:
        - {key: gpuvet.io/unverified, effect: NoSchedule}
