{{/* A component's environment. Each gets only the secrets that it needs. */}}
{{- define "repasse.env" -}}
{{- $values := .root.Values -}}
{{- $plain := dict "LOG_FORMAT" $values.log.format "LOG_LEVEL" $values.log.level -}}
{{- $secret := dict -}}

{{- if has .component (list "config" "crm" "router" "channels" "migration") -}}
  {{- $_ := set $secret "DATABASE_URL" $values.secrets.databaseUrl -}}
{{- end -}}
{{- if eq .component "config" -}}
  {{- $_ := set $secret "SECRET_KEY" $values.secrets.secretKey -}}
{{- else if eq .component "channels" -}}
  {{- $_ := set $plain "CHANNELS_PORT" $values.ports.channels -}}
{{- else if eq .component "http" -}}
  {{- $_ := set $plain "HTTP_PORT" $values.ports.http -}}
{{- else if eq .component "console" -}}
  {{- $_ := set $secret "CONSOLE_SECRET" $values.secrets.consoleSecret -}}
  {{- if and ($values.channels).enabled $values.gateway.channelsHostnames -}}
    {{- $_ := set $plain "CHANNELS_URL" (printf "https://%s" (first $values.gateway.channelsHostnames)) -}}
  {{- end -}}
{{- end -}}

{{- if and (has .component (list "config" "router")) $values.console.enabled $values.gateway.consoleHostnames -}}
  {{- $_ := set $plain "CONSOLE_URL" (printf "https://%s" (first $values.gateway.consoleHostnames)) -}}
{{- end -}}

{{- if ne .component "migration" -}}
  {{- range list "config" "crm" "executor" "router" -}}
    {{- $name := include "repasse.componentName" (dict "root" $.root "component" .) -}}
    {{- $address := printf "dns:///%s.%s.svc:%d" $name $.root.Release.Namespace (int $values.ports.grpc) -}}
    {{- $_ := set $plain (printf "%s_ADDRESS" (upper .)) $address -}}
  {{- end -}}
  {{- if $values.tls.secretName -}}
    {{- $_ := set $plain "TLS_CERT_FILE" "/etc/repasse/tls/tls.crt" -}}
    {{- $_ := set $plain "TLS_KEY_FILE" "/etc/repasse/tls/tls.key" -}}
    {{- $_ := set $plain "TLS_CA_FILE" "/etc/repasse/tls/ca.crt" -}}
    {{- $_ := set $plain "TLS_CLIENT_CA_FILE" (ternary "/etc/repasse/tls/ca.crt" "" $values.tls.mutual) -}}
    {{- $_ := set $plain "TLS_SERVER_NAME" $values.tls.serverName -}}
  {{- else if or $values.tls.mutual $values.tls.serverName -}}
    {{- fail "tls.mutual and tls.serverName need tls.secretName" -}}
  {{- end -}}
{{- end -}}

{{- if has .component (list "config" "crm" "executor" "router" "channels") -}}
  {{- $_ := set $secret "ADMIN_KEY" $values.secrets.adminKey -}}
  {{- $_ := set $secret "SERVICE_TOKEN" $values.secrets.serviceToken -}}
{{- end -}}
{{- if not (has .component (list "console" "migration")) -}}
  {{- $_ := set $plain "HEALTH_PORT" $values.ports.health -}}
  {{- $_ := set $plain "METRICS_PORT" $values.ports.metrics -}}
  {{- $_ := set $plain "OTLP_ENDPOINT" $values.tracing.endpoint -}}
  {{- $_ := set $plain "SHUTDOWN_DELAY_SECONDS" $values.shutdown.delaySeconds -}}
  {{- $_ := set $plain "SHUTDOWN_SECONDS" $values.shutdown.seconds -}}
{{- end -}}

{{- if has .component (list "executor" "router" "channels") -}}
  {{- $_ := set $plain "ALLOWED_TOOL_HOSTS" (join "," $values.allowedToolHosts) -}}
{{- end -}}

{{/* Config validates files against these names, and the executor uses them. */}}
{{- if has .component (list "config" "executor") -}}
  {{- range $name, $provider := $values.providers -}}
    {{- $prefix := printf "PROVIDERS__%s__" (upper $name) -}}
    {{- $_ := set $plain (print $prefix "API") (default "" $provider.api) -}}
    {{- $_ := set $plain (print $prefix "BASE_URL") (default "" $provider.baseUrl) -}}
    {{- $_ := set $plain (print $prefix "WORKSPACES") (join "," $provider.workspaces) -}}
    {{- if and $provider.apiKey (eq $.component "executor") -}}
      {{- $_ := set $secret (print $prefix "API_KEY") $provider.apiKey -}}
    {{- end -}}
  {{- end -}}
  {{- range $name, $price := $values.prices -}}
    {{- $prefix := printf "PROFILES__%s__" (upper $name) -}}
    {{- $_ := set $plain (print $prefix "MODELS") (join "," $price.models) -}}
    {{- range $kind, $dollars := omit $price "models" -}}
      {{- $_ := set $plain (print $prefix (upper (snakecase $kind)) "_PRICE") $dollars -}}
    {{- end -}}
  {{- end -}}
  {{- range $name, $server := $values.mcpCommands -}}
    {{- $prefix := printf "MCP_COMMANDS__%s__" (upper $name) -}}
    {{- $_ := set $plain (print $prefix "COMMAND") $server.command -}}
    {{- $_ := set $plain (print $prefix "WORKSPACES") (join "," $server.workspaces) -}}
  {{- end -}}
{{- end -}}

{{- $own := include "repasse.values" . | fromYaml -}}
{{- $env := concat $values.env $own.env -}}
{{- $_ := set $plain "DATABASE_CONNECTIONS" (default "" $own.databaseConnections) -}}
{{- range $env -}}
  {{- if eq .name "REPASSE_DATABASE_CONNECTIONS" -}}
    {{- $_ := unset $plain "DATABASE_CONNECTIONS" -}}
  {{- end -}}
{{- end -}}
{{- if and (eq .component "router") ($values.media).url -}}
  {{- $media := $values.media -}}
  {{- $_ := set $plain "MEDIA_URL" $media.url -}}
  {{- $allowsHttp := ternary "true" "" (hasPrefix "http://" (default "" $media.endpoint)) -}}
  {{- range $name, $value := dict "REGION" $media.region "ENDPOINT_URL" $media.endpoint "ALLOW_HTTP" $allowsHttp -}}
    {{- if $value -}}
      {{- $env = append $env (dict "name" (print "AWS_" $name) "value" $value) -}}
    {{- end -}}
  {{- end -}}
  {{- range $name, $entry := dict "ACCESS_KEY_ID" $media.accessKeyId "SECRET_ACCESS_KEY" $media.secretAccessKey -}}
    {{- if $entry -}}
      {{- $env = append $env (dict "name" (print "AWS_" $name) "valueFrom" (dict "secretKeyRef" $entry)) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- range $name, $entry := $secret -}}
  {{- $env = append $env (dict "name" (print "REPASSE_" $name) "valueFrom" (dict "secretKeyRef" $entry)) -}}
{{- end -}}
{{- range $name, $value := $plain -}}
  {{- if toString $value -}}
    {{- $env = append $env (dict "name" (print "REPASSE_" $name) "value" (toString $value)) -}}
  {{- end -}}
{{- end -}}
{{- toYaml $env -}}
{{- end -}}
