# Bare metal with NVIDIA's GPU Operator. Nodes are never replaced, so passes are renewed weekly.
runtimeClassName: nvidia
policy:
  retestSeconds: 604800
  # A driver upgrade by the operator takes NVML away for longer than a restart does.
  graceSeconds: 1800
  # No autoscaler waits, and a new machine may have to build its driver first.
  startupDeadlineSeconds: 1800
