{{- with .Values.migration }}
{{- if .enabled }}
{{- $runtime := $.Values.postgres }}
{{- $postgres := merge (pick . "connectionString" "jdbcUrl" "username" "password") (pick $runtime "sslMode" "ca") }}
{{- if not .connectionString }}
  {{- $_ := set $postgres "jdbcUrl" (.jdbcUrl | default $runtime.jdbcUrl) }}
  {{- if not (and $postgres.jdbcUrl .username) }}
    {{- fail "the migration needs a login of its own: set migration.connectionString, or migration.username and migration.password with a jdbcUrl" }}
  {{- end }}
{{- end }}
{{- if eq (toJson (.connectionString | default .username)) (toJson ($runtime.connectionString | default $runtime.username)) }}
  {{- fail "the migration needs a login of its own: the integration's should have no right to create or drop tables" }}
{{- end }}
{{- $args := list "migrate" }}
{{- if .contractOnly }}{{ $args = append $args "--contract-only" }}{{ end }}
{{- $roles := .grant }}
{{- if not (hasKey . "grant") }}
  {{- if not (kindIs "string" $runtime.username) }}
    {{- fail "set migration.grant to the integration's database role, as in [orders], or to [] if you grant its rights yourself" }}
  {{- end }}
  {{- $roles = list $runtime.username }}
{{- end }}
{{- range $roles }}{{ $args = append $args (print "--grant=" .) }}{{ end }}
{{ include "waybill.job" (dict "root" $ "component" "migrate" "args" $args "sections" (dict "postgres" $postgres)
      "serviceAccount" (include "waybill.hookAccount" $) "token" $.Values.hooks.serviceAccount.automountToken) }}
{{- end }}
{{- end }}
