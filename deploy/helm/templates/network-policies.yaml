{{- if .Values.networkPolicy.enabled }}
{{- $callers := dict
  "config" (list "crm" "executor" "router" "console")
  "crm" (list "config" "router" "console")
  "executor" (list "router")
  "router" (list "config" "crm" "executor" "console")
}}
{{- range $optional := list "channels" "http" }}
{{- if (index $.Values $optional | default dict).enabled }}
{{- range list "config" "crm" "router" }}
{{- $_ := set $callers . (append (index $callers .) $optional) }}
{{- end }}
{{- end }}
{{- end }}
{{- range $component := include "repasse.components" (dict "root" $) | splitList " " }}
{{- $it := dict "root" $ "component" $component }}
{{- $peers := ternary (list) $.Values.networkPolicy.clients (eq $component "executor") }}
{{- range index $callers $component }}
{{- $labels := include "repasse.selector" (dict "root" $ "component" .) | fromYaml }}
{{- $peers = append $peers (dict "podSelector" (dict "matchLabels" $labels)) }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "repasse.metadata" $it | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "repasse.selector" $it | nindent 6 }}
  policyTypes: [Ingress]
  {{- /* A rule with an empty `from` would admit everyone, so it is left out. */}}
  ingress:
    {{- with $peers }}
    - ports: [{port: {{ ternary "http" "grpc" (has $component (list "channels" "http" "console")) }}}]
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
    {{- if and $.Values.networkPolicy.monitoring (ne $component "console") }}
    - ports: [{port: metrics}]
      from: {{- toYaml $.Values.networkPolicy.monitoring | nindent 8 }}
    {{- end }}
{{- end }}
{{- end }}
