{{- if include "taintd.enabled" . -}}
{{- if .Values.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{ include "taintd.metadata" (dict "root" $ "name" "taintd" "namespace" .Release.Namespace "labels" .Values.podMonitor.labels) }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: taintd}
  # The alerts and the dashboard expect job="taintd" and a node label.
  jobLabel: app.kubernetes.io/name
  podMetricsEndpoints:
    - port: metrics
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "taintd.metadata" (dict "root" $ "name" "taintd" "namespace" .Release.Namespace "labels" .Values.prometheusRule.labels) }}
spec:
  {{- $shipped := "https://github.com/taintd/taintd/blob/main/docs/runbook.md" }}
  {{- $namespace := printf "namespace: %q}" .Release.Namespace }}
  {{- .Files.Get "files/alerts.yaml" | replace "namespace: taintd}" $namespace | replace $shipped (.Values.prometheusRule.runbookURL | default $shipped) | trim | nindent 2 }}
  {{- range list "notices" "inhibitor" }}
  {{- if get $.Values.prometheusRule . }}
  {{- printf "files/%s.yaml" . | $.Files.Get | replace "namespace: taintd}" $namespace | splitList "\ngroups:\n" | last | trimSuffix "\n" | nindent 2 }}
  {{- end }}
  {{- end }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "taintd.metadata" (dict "root" $ "name" "taintd-dashboard" "namespace" .Release.Namespace "labels" .Values.dashboard.labels) }}
data:
  taintd.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
{{- end }}
