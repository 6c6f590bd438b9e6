{{- if .Values.migration.enabled }}
{{- $it := dict "root" $ "component" "migration" }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "repasse.metadata" $it | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template: {{- include "repasse.pod" $it | nindent 4 }}
{{- end }}
