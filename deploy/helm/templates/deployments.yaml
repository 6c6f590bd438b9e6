{{- range include "repasse.components" (dict "root" $) | splitList " " }}
{{- $it := dict "root" $ "component" . }}
{{- $own := include "repasse.values" $it | fromYaml }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "repasse.metadata" $it | nindent 2 }}
spec:
  {{- if not $own.autoscaling.enabled }}
  replicas: {{ $own.replicas }}
  {{- end }}
  {{- /* A new pod reaches DNS before an old one leaves. */}}
  minReadySeconds: 10
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "repasse.selector" $it | nindent 6 }}
  template: {{- include "repasse.pod" $it | nindent 4 }}
{{- if $own.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "repasse.metadata" $it | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "repasse.componentName" $it }}}
  minReplicas: {{ $own.autoscaling.minReplicas }}
  maxReplicas: {{ $own.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $own.autoscaling.targetCpuPercent }}}
{{- end }}
{{- if $own.disruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "repasse.metadata" $it | nindent 2 }}
spec:
  maxUnavailable: {{ $own.disruptionBudget.maxUnavailable }}
  selector:
    matchLabels: {{- include "repasse.selector" $it | nindent 6 }}
{{- end }}
{{- end }}
