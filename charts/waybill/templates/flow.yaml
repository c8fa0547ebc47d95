{{- $v := .Values -}}
{{- if $v.flow -}}
{{- range $path, $set := dict "target" $v.target "image.repository" $v.image.repository "console.only" $v.console.only -}}
  {{- if $set -}}
    {{- fail (printf "set only one of flow and %s: a flow runs on the stock image, and has its own targets" $path) -}}
  {{- end -}}
{{- end -}}
{{- if and (kindIs "string" $v.flow) (not (contains ":" $v.flow)) -}}
  {{- fail "flow takes the flow itself, not a file's name: use --set-file flow=FILE" -}}
{{- end -}}
{{- include "waybill.checkNumbers" (list "flow" $v.flow) -}}
{{- include "waybill.checkNumbers" (list "flowEnv" $v.flowEnv) -}}
{{- if hasKey $v.flowFiles "flow.yaml" -}}
  {{- fail "flowFiles may not have flow.yaml, which is the flow itself" -}}
{{- end -}}

{{- $paths := .Files.Get "files/variables.yaml" | fromYaml -}}
{{- range $name, $value := $v.flowEnv -}}
  {{- if or (hasKey $paths $name) (hasKey $paths (print $name "_FILE")) (regexMatch "^(WAYBILL_|BASIS_MESSAGE_STORE_|GOMEMLIMIT$)" $name) -}}
    {{- fail (printf "flowEnv may not set %s: such a name is Waybill's own, so choose another in the flow" $name) -}}
  {{- else if and (hasSuffix "_FILE" $name) (hasKey $v.flowEnv (trimSuffix "_FILE" $name)) -}}
    {{- fail (printf "set only one of flowEnv.%s and flowEnv.%s" (trimSuffix "_FILE" $name) $name) -}}
  {{- else if kindIs "map" $value -}}
  {{- else if or (regexMatch "(?i)(secret|password|token|api_?key)$" $name) (include "waybill.hasCredential" $value) -}}
    {{- fail (printf "flowEnv.%s holds a credential: keep it in a Secret, and give {secret: NAME, key: KEY}" $name) -}}
  {{- end -}}
{{- end -}}
{{- range $v.extraEnv -}}
  {{- if or (hasKey $v.flowEnv .name) (hasKey $v.flowEnv (trimSuffix "_FILE" .name)) -}}
    {{- fail (printf "extraEnv may not set %s: flowEnv has it" .name) -}}
  {{- end -}}
{{- end -}}

apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "waybill.metadata" (dict "root" . "suffix" (include "waybill.flowSuffix" .)) | nindent 2 }}
immutable: true
data:
  flow.yaml: {{ include "waybill.flow" . | toJson }}
{{- else if or $v.flowEnv $v.flowFiles -}}
  {{- fail "flowEnv and flowFiles need a flow: give it in the values, or with --set-file flow=FILE" -}}
{{- end }}
