{{/* One variable. Takes (list name value); a map is a reference to a Secret. */}}
{{- define "waybill.variable" }}
- name: {{ first . }}
{{- if kindIs "map" (last .) }}
  valueFrom:
    secretKeyRef: {name: {{ (last .).secret | quote }}, key: {{ (last .).key | quote }}}
{{- else }}
  value: {{ include "waybill.literal" (last .) }}
{{- end }}
{{- end -}}

{{/* The variables for a dict of values' sections. Takes (list $ sections). */}}
{{- define "waybill.variables" -}}
{{- $sections := last . -}}
{{- range $name, $path := (first .).Files.Get "files/variables.yaml" | fromYaml -}}
  {{- $section := splitList "." $path | first -}}
  {{- $key := splitList "." $path | last -}}
  {{- $value := dig $section $key "" $sections -}}
  {{- /* 0 and false are values; null, "" and [] are not. */ -}}
  {{- if not (has (toJson $value) (list "null" "\"\"" "[]")) -}}
    {{- if has $key (list "ca" "tokensFile" "file") -}}
      {{- $value = printf "/etc/waybill/%s/%s" $section $key -}}
    {{- else if eq $path "oidc.roles" -}}
      {{- $value = join "\n" $value -}}
    {{- else if and (has $key (list "brake" "serverTimeouts")) (kindIs "bool" $value) -}}
      {{- $value = ternary "on" "off" $value -}}
    {{- end -}}
    {{- include "waybill.variable" (list $name $value) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/*
The integration's whole environment. The journal and the ledger are pinned here: Kubernetes lets env
win over envFrom and over the image's own, and extraEnv may not repeat a name.
*/}}
{{- define "waybill.env" -}}
{{- $memory := include "waybill.bytes" .Values.resources.limits.memory -}}
{{- $sections := omit .Values "console" | toJson | fromJson -}}
{{- $_ := set $sections.integration "name" (include "waybill.integration" .) -}}
{{- $_ = set $sections.admin "token" (include "waybill.adminToken" . | fromYaml) -}}
{{- $_ = set $sections.buffer "bytes" (.Values.buffer.bytes | default (div $memory 8)) -}}
{{- $pinned := dict
      "BASIS_MESSAGE_STORE_SINK" "postgres"
      "BASIS_MESSAGE_STORE_STEP_OUTCOME_STORE" "postgres"
      "WAYBILL_HTTP_ADDR" (printf ":%d" (int .Values.service.port))
      "GOMEMLIMIT" (include "waybill.goMemoryLimit" .Values.resources) -}}
{{- include "waybill.variables" (list . $sections) -}}
{{- range $name, $value := $pinned }}{{ include "waybill.variable" (list $name $value) }}{{ end -}}
{{- $paths := merge (.Files.Get "files/variables.yaml" | fromYaml) (dict "WAYBILL_HTTP_ADDR" "service.port" "GOMEMLIMIT" "resources.limits.memory") -}}
{{- range .Values.extraEnv -}}
  {{- if hasKey $paths .name -}}
    {{- fail (printf "extraEnv may not set %s: use the value %s" .name (get $paths .name)) -}}
  {{- else if hasKey $pinned .name -}}
    {{- fail (printf "extraEnv may not set %s: the journal and the step ledger cannot be turned off" .name) -}}
  {{- end -}}
  {{- $variable := deepCopy . -}}
  {{- if hasKey . "value" }}{{ $_ := set $variable "value" (include "waybill.text" .value) }}{{ end }}
- {{ toJson $variable }}
{{- end -}}
{{- end -}}
