# Amazon EKS with Karpenter. The accelerated AMIs make NVIDIA's runtime the default.
runtimeClassName: ""
policy:
  # Karpenter waits for a tainted node for as long as it takes.
  startupDeadlineSeconds: 1800
admission:
  enabled: true
