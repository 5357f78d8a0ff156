# Bottlerocket's NVIDIA variants, and so probably EKS Auto Mode. NVIDIA's runtime is the default there.
runtimeClassName: ""
agent:
  # Without this capability the runtime ignores NVIDIA_VISIBLE_DEVICES, and the agent sees no GPU.
  securityContext:
    allowPrivilegeEscalation: true
    capabilities: {drop: [ALL], add: [SYS_ADMIN]}
