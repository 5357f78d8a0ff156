# OpenShift with NVIDIA's GPU Operator. Its default security constraint rejects a pod that names a user id.
platformAssignsUser: true
policy:
  # A driver upgrade by the operator takes NVML away for longer than a restart does.
  graceSeconds: 1800
