{{- $monitoring := .Values.monitoring }}
{{- if $monitoring.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "repasse.metadata" (dict "root" $ "component" "metrics" "labels" $monitoring.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "repasse.selector" (dict "root" $) | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ $monitoring.serviceMonitor.interval }}
      {{- /* The operator gives each target a `service` label, which would displace the RPC metrics' own. */}}
      honorLabels: true
{{- end }}
{{- if $monitoring.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "repasse.metadata" (dict "root" $ "component" "alerts" "labels" $monitoring.alerts.labels) | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "repasse.metadata" (dict "root" $ "component" "dashboard" "labels" $monitoring.dashboard.labels) | nindent 2 }}
data:
  repasse.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
