{{/* Takes the component's name. */}}
{{- define "gpuvet.selector" -}}
app.kubernetes.io/name: gpuvet
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Takes a list: the root, and a value with `repository` and `tag`. */}}
{{- define "gpuvet.image" -}}
{{- $image := index . 1 -}}
{{ $image.repository }}:{{ $image.tag | default (index . 0).Chart.AppVersion }}
{{- end }}

{{- define "gpuvet.podSecurityContext" -}}
runAsNonRoot: true
{{- if not .Values.platformAssignsUser }}
runAsUser: 65532
runAsGroup: 65532
{{- end }}
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* A JSON list of the namespaces where canaries may run. */}}
{{- define "gpuvet.canaryNamespaces" -}}
{{ append .Values.canary.namespaces .Release.Namespace | uniq | toJson }}
{{- end }}

{{/* Takes a list: the root, Role or ClusterRole, its name, its namespace, the component that holds it. */}}
{{- define "gpuvet.binding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ index . 1 }}Binding
metadata:
  name: {{ index . 2 }}
  {{- with index . 3 }}
  namespace: {{ . }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ index . 1 }}, name: {{ index . 2 }}}
subjects:
  - {kind: ServiceAccount, name: gpuvet-{{ index . 4 }}, namespace: {{ (index . 0).Release.Namespace }}}
{{- end }}

{{- define "gpuvet.securityContext" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{/* A PriorityClass cannot be changed, so other settings get another name. */}}
{{- define "gpuvet.priorityClass" -}}
gpuvet-canary
{{- if ne (int64 .Values.canary.priority) -100 }}-{{ int64 .Values.canary.priority | toString | replace "-" "minus-" }}{{ end }}
{{- if .Values.canary.preempt }}-preempting{{ end }}
{{- end }}
