{{- if .Values.migration.enabled }}
{{- $it := dict "root" $ "component" "migration" }}
{{- $name := include "repasse.componentName" $it }}
{{- $account := (include "repasse.values" $it | fromYaml).serviceAccountName }}
{{- if not $account }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "repasse.metadata" $it | nindent 2 }}
  annotations: {{- include "repasse.hook" -3 | nindent 4 }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "repasse.metadata" $it | nindent 2 }}
  annotations: {{- include "repasse.hook" -2 | nindent 4 }}
rules:
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: {{ include "repasse.stopOrder" $ | replace " " "," | splitList "," | toJson }}
    verbs: [get, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "repasse.metadata" $it | nindent 2 }}
  annotations: {{- include "repasse.hook" -1 | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ default $name $account | quote }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "repasse.metadata" $it | nindent 2 }}
  annotations: {{- include "repasse.hook" 0 | nindent 4 }}
spec:
  backoffLimit: 3
  template: {{- include "repasse.pod" $it | nindent 4 }}
{{- end }}
