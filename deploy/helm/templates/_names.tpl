{{/* Names and labels. All but `repasse.name` take (dict "root" $ "component" NAME). */}}

{{/* Short enough for any suffix. The alerts know Repasse's jobs by the word in it. */}}
{{- define "repasse.name" -}}
{{- $release := .Release.Name | trunc 36 | trimSuffix "-" -}}
{{- ternary $release (printf "%s-repasse" $release) (contains "repasse" $release) -}}
{{- end -}}

{{- define "repasse.componentName" -}}
{{ include "repasse.name" .root }}-{{ .component }}
{{- end -}}

{{- define "repasse.selector" -}}
app.kubernetes.io/name: repasse
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
{{- with .component }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end -}}

{{- define "repasse.labels" -}}
{{ include "repasse.selector" . }}
app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end -}}

{{- define "repasse.metadata" -}}
name: {{ include "repasse.componentName" . }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "repasse.labels" . | nindent 2 }}
  {{- with .labels }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end -}}

{{/* The components that have a Deployment, separated by spaces. */}}
{{- define "repasse.components" -}}
config crm executor router{{ range list "channels" "http" "console" }}{{ if (index $.root.Values . | default dict).enabled }} {{ . }}{{ end }}{{ end }}
{{- end -}}

{{/* A component's own values over the defaults, as YAML. */}}
{{- define "repasse.values" -}}
{{- mustMergeOverwrite (deepCopy .root.Values.defaults) (index .root.Values .component) | toYaml -}}
{{- end -}}
