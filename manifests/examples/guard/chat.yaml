# gpuvet protect --audit --image registry.example.com/you/gpuvet:0.2.0 chat.yaml | kubectl apply -f -
apiVersion: gpuvet.io/v1alpha1
kind: Preset
metadata:
  name: chat
spec:
  model: Qwen/Qwen3-8B
  image: vllm/vllm-openai:v0.35.0
  args: [--max-model-len=8192]
  namespace: models  # The chart's canary.namespaces must list it.
  servingPods: {matchLabels: {app: chat}}
  testBy: replica
  prompts:
    - {prompt: "What is the capital of Portugal?", expect: lisbon}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chat
  namespace: models
spec:
  replicas: 3
  selector:
    matchLabels: {app: chat}
  # With every GPU taken there is no room to surge, so a bad version costs one replica and stops there.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    metadata:
      labels:
        app: chat
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: preset.gpuvet.io/chat, operator: NotIn, values: [refused, failed]}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
      containers:
        - name: vllm
          image: vllm/vllm-openai:v0.35.0
          args: [Qwen/Qwen3-8B, --max-model-len=8192]
          env:
            - name: VLLM_API_KEY
              valueFrom:
                secretKeyRef: {name: chat-api, key: key}
          ports:
            - {name: http, containerPort: 8000}
          resources:
            limits: {nvidia.com/gpu: 1}
          volumeMounts:
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - name: shm
          emptyDir: {medium: Memory}
