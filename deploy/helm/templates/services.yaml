{{- range include "repasse.components" (dict "root" $) | splitList " " }}
{{- $it := dict "root" $ "component" . }}
---
apiVersion: v1
kind: Service
metadata: {{- include "repasse.metadata" $it | nindent 2 }}
spec:
  selector: {{- include "repasse.selector" $it | nindent 4 }}
  {{- if eq . "console" }}
  ports:
    - {name: http, port: {{ $.Values.ports.console }}, targetPort: http}
  {{- else if has . (list "channels" "http") }}
  ports:
    - {name: http, port: {{ index $.Values.ports . }}, targetPort: http}
    - {name: metrics, port: {{ $.Values.ports.metrics }}, targetPort: metrics}
  {{- else }}
  {{- /* Headless: behind one virtual address, all of a caller's calls would share one connection to one pod. */}}
  clusterIP: None
  ports:
    - {name: grpc, port: {{ $.Values.ports.grpc }}, targetPort: grpc}
    - {name: metrics, port: {{ $.Values.ports.metrics }}, targetPort: metrics}
  {{- end }}
{{- end }}
