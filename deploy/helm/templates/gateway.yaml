{{- if .Values.gateway.enabled }}
{{- $public := dict "config" "ConfigService" "crm" "CrmService" "router" "RouterService" }}
{{- /* Not every gateway accepts a headless Service as a backend. */}}
{{- range $component, $_ := $public }}
---
apiVersion: v1
kind: Service
metadata: {{- include "repasse.metadata" (dict "root" $ "component" (print $component "-gateway")) | nindent 2 }}
spec:
  selector: {{- include "repasse.selector" (dict "root" $ "component" $component) | nindent 4 }}
  ports:
    - name: grpc
      port: {{ $.Values.ports.grpc }}
      targetPort: grpc
      {{- if not $.Values.tls.secretName }}
      appProtocol: kubernetes.io/h2c
      {{- end }}
{{- end }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GRPCRoute
metadata: {{- include "repasse.metadata" (dict "root" $ "component" "api") | nindent 2 }}
spec:
  parentRefs: {{ toJson .Values.gateway.parentRefs }}
  hostnames: {{ toJson .Values.gateway.hostnames }}
  {{- /* Matching by name keeps the service-only RPCs, which share these ports, inside the cluster. */}}
  rules:
    {{- range $component, $service := $public }}
    - matches: [{method: {service: repasse.v1.{{ $service }}}}]
      backendRefs: [{name: {{ include "repasse.name" $ }}-{{ $component }}-gateway, port: {{ $.Values.ports.grpc }}}]
    {{- end }}
{{- range $component := list "channels" "http" "console" }}
{{- $hostnames := index $.Values.gateway (print $component "Hostnames") }}
{{- if and (index $.Values $component | default dict).enabled $hostnames }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {{- include "repasse.metadata" (dict "root" $ "component" $component) | nindent 2 }}
spec:
  parentRefs: {{ toJson $.Values.gateway.parentRefs }}
  hostnames: {{ toJson $hostnames }}
  rules:
    - backendRefs: [{name: {{ include "repasse.name" $ }}-{{ $component }}, port: {{ index $.Values.ports $component }}}]
      {{- if eq $component "channels" }}
      matches: [{path: {type: PathPrefix, value: /channels/}}]
      {{- end }}
{{- end }}
{{- end }}
{{- end }}
