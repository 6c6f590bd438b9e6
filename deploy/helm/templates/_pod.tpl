{{/* The pod that every component runs in. It meets the `restricted` Pod Security level. */}}
{{- define "repasse.pod" -}}
{{- $values := .root.Values -}}
{{- $own := include "repasse.values" . | fromYaml -}}
{{- $migrates := eq .component "migration" -}}
{{- $tls := and $values.tls.secretName (not $migrates) -}}
{{- /* Turns in flight, and then calls in flight, each get `shutdown.seconds`. */ -}}
{{- $grace := add $values.shutdown.delaySeconds (mul 2 $values.shutdown.seconds) 5 -}}
{{- if and $migrates (not $own.serviceAccountName) -}}
  {{- $_ := set $own "serviceAccountName" (include "repasse.componentName" .) -}}
{{- end -}}
metadata:
  labels:
    {{- include "repasse.labels" . | nindent 4 }}
    {{- with $own.podLabels }}{{ toYaml . | nindent 4 }}{{ end }}
  {{- with $own.podAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- range $field := list "serviceAccountName" "nodeSelector" "tolerations" "affinity" }}
  {{- with index $own $field }}
  {{ $field }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  {{- with $values.image.pullSecrets }}
  imagePullSecrets: {{ toJson . }}
  {{- end }}
  automountServiceAccountToken: {{ $migrates }}
  {{- /* A Service named repasse-metrics would otherwise set REPASSE_METRICS_PORT. */}}
  enableServiceLinks: false
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    seccompProfile: {type: RuntimeDefault}
  {{- if $migrates }}
  restartPolicy: Never
  {{- else }}
  terminationGracePeriodSeconds: {{ $grace }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- include "repasse.selector" . | nindent 10 }}
  {{- end }}
  containers:
    - name: {{ .component }}
      image: {{ printf "%s:%s" $values.image.repository (default .root.Chart.AppVersion $values.image.tag) | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      {{- if $migrates }}
      command:
        - python
        - -c
        - | {{- .root.Files.Get "files/migrate.py" | trim | nindent 10 }}
      {{- $groups := include "repasse.stopOrder" .root | splitList " " }}
      args: {{ concat (list .root.Release.Name (add $grace 60 | toString)) $groups | toJson }}
      {{- else if eq .component "console" }}
      command: [repasse]
      args: [console, --host, 0.0.0.0, --port, "{{ $values.ports.console }}"]
      ports:
        - {name: http, containerPort: {{ $values.ports.console }}}
      readinessProbe:
        httpGet: {path: /healthz, port: http}
        periodSeconds: 5
        timeoutSeconds: 3
      {{- else }}
      command: [repasse]
      args: [serve, {{ .component }}, --host, 0.0.0.0, --port, "{{ $values.ports.grpc }}"]
      ports:
        {{- $speaksHttp := has .component (list "channels" "http") }}
        {{- if $speaksHttp }}
        - {name: http, containerPort: {{ index $values.ports .component }}}
        {{- else }}
        - {name: grpc, containerPort: {{ $values.ports.grpc }}}
        {{- end }}
        - {name: health, containerPort: {{ $values.ports.health }}}
        - {name: metrics, containerPort: {{ $values.ports.metrics }}}
      startupProbe:
        grpc: {port: {{ $values.ports.health }}}
        periodSeconds: 2
        failureThreshold: 90
      {{- /* A service's name follows its database. The empty one does not: a restart would not bring that back. */}}
      {{- $apis := dict "config" "v1.Config" "crm" "v1.Crm" "router" "v1.Router" "executor" "internal.v1.Executor" }}
      {{- $checked := ternary "readiness" (printf "repasse.%sService" (get $apis .component)) $speaksHttp }}
      readinessProbe:
        grpc: {port: {{ $values.ports.health }}, service: {{ $checked }}}
        periodSeconds: 5
        timeoutSeconds: 3
      livenessProbe:
        grpc: {port: {{ $values.ports.health }}}
        periodSeconds: 10
        timeoutSeconds: 5
        failureThreshold: 6
      {{- end }}
      env: {{- include "repasse.env" . | nindent 8 }}
      resources: {{ toJson $own.resources }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- if $tls }}
        - {name: tls, mountPath: /etc/repasse/tls, readOnly: true}
        {{- end }}
  volumes:
    - {name: tmp, emptyDir: {}}
    {{- if $tls }}
    - {name: tls, secret: {secretName: {{ quote $values.tls.secretName }}, defaultMode: 288}}{{/* 0440 */}}
    {{- end }}
{{- end -}}
