{{/* The annotations of what Helm creates before an install or an upgrade. Takes a weight: the lowest comes first. */}}
{{- define "repasse.hook" -}}
helm.sh/hook: pre-install,pre-upgrade
helm.sh/hook-weight: {{ quote . }}
helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end -}}

{{/*
The Deployments that a migration stops, in groups separated by spaces. Callers come first, so that work in flight can end.
The console and channels are always named, since the release that is running may have them on.
The HTTP service stays: it has no tables, and answers 503 meanwhile.
*/}}
{{- define "repasse.stopOrder" -}}
{{- $name := include "repasse.name" . -}}
{{ $name }}-console,{{ $name }}-channels {{ $name }}-executor,{{ $name }}-router {{ $name }}-crm,{{ $name }}-config
{{- end -}}
