# GKE Standard with Google's driver installer. There is no NVIDIA runtime, so the agent mounts the driver.
runtimeClassName: ""
policy:
  # The one prefix that GKE's autoscaler treats as a startup taint.
  startupTaint: startup-taint.cluster-autoscaler.kubernetes.io/gpuvet
canary:
  env:
    # Engine images on CUDA 12 do not look where GKE mounts the driver.
    - {name: LD_LIBRARY_PATH, value: "/usr/local/nvidia/lib64:/usr/local/cuda/lib64"}
agent:
  env:
    - {name: LD_LIBRARY_PATH, value: /usr/local/nvidia/lib64}
  volumes:
    - name: driver
      hostPath: {path: /home/kubernetes/bin/nvidia}
  volumeMounts:
    - {name: driver, mountPath: /usr/local/nvidia, readOnly: true}
  # Only a privileged container gets the GPUs' device files without requesting a GPU.
  securityContext:
    privileged: true
    allowPrivilegeEscalation: true
