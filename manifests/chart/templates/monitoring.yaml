{{- $monitoring := .Values.monitoring -}}
{{- $ours := include "gpuvet.selector" "monitoring" | fromYaml -}}
{{- if $monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: gpuvet-dashboard
  namespace: {{ $monitoring.dashboard.namespace | default .Release.Namespace }}
  labels: {{ merge (dict) $monitoring.dashboard.labels $ours | toJson }}
data:
  gpuvet.json: {{ .Files.Get "files/dashboard.json" | fromJson | toJson | quote }}
{{- end }}
{{- if $monitoring.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: gpuvet
  namespace: {{ .Release.Namespace }}
  labels: {{ merge (dict) $monitoring.podMonitor.labels $ours | toJson }}
spec:
  selector:
    matchLabels: {{- include "gpuvet.selector" "controller" | nindent 6 }}
  podMetricsEndpoints:
    # `node` names the GPU node, and must win over a target label for the controller's own.
    - {port: metrics, interval: 30s, scrapeTimeout: 25s, honorLabels: true}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: gpuvet-guards
  namespace: {{ .Release.Namespace }}
  labels: {{ merge (dict) $monitoring.podMonitor.labels $ours | toJson }}
spec:
  namespaceSelector: {any: true}
  selector:
    matchExpressions: [{key: gpuvet.io/guard, operator: Exists}]
  # Anyone can label a pod, so it may neither name another pod nor pass for the controller.
  sampleLimit: 100
  podMetricsEndpoints:
    - port: gpuvet-guard
      interval: 30s
      metricRelabelings: [{action: keep, sourceLabels: [__name__], regex: gpuvet_guard_.+}]
{{- end }}
{{- if $monitoring.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: gpuvet
  namespace: {{ .Release.Namespace }}
  labels: {{ merge (dict) $monitoring.prometheusRule.labels $ours | toJson }}
spec: {{- .Files.Get "files/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
