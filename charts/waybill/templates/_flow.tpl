{{/* The flow's text. It never goes through tpl, so braces in it stay as they are. */}}
{{- define "waybill.flow" -}}
{{- if kindIs "string" .Values.flow }}{{ .Values.flow }}{{ else }}{{ toYaml .Values.flow | println }}{{ end -}}
{{- end -}}

{{/*
The flow's ConfigMap is named after its text. A change so rolls the pods, and an old pod that restarts
during a rollout does not read the new flow.
*/}}
{{- define "waybill.flowSuffix" -}}
-flow-{{ include "waybill.flow" . | sha256sum | trunc 10 -}}
{{- end -}}

{{/* The variables of flowEnv, in the form of waybill.settings. Takes $. */}}
{{- define "waybill.flowSettings" -}}
{{- $settings := dict -}}
{{- range $name, $value := .Values.flowEnv -}}
  {{- $file := dict -}}
  {{- if not (kindIs "map" $value) -}}
  {{- else if $value.path -}}
    {{- $file = dict "value" $value.path -}}
  {{- else if or $.Values.mountSecrets $value.configMap -}}
    {{- $file = dict "value" (print "/etc/waybill/flowEnv/" $name) "section" "flowEnv" "key" $name "source" $value -}}
  {{- end -}}
  {{- $_ := set $settings (ternary $name (print $name "_FILE") (empty $file)) ($file | default (dict "value" $value)) -}}
  {{- /* Both forms at once are an error, so blank the one that extraEnvFrom may bring. */ -}}
  {{- if and $file $.Values.extraEnvFrom -}}
    {{- $_ = set $settings $name (dict "value" "") -}}
  {{- end -}}
{{- end -}}
{{- toJson $settings -}}
{{- end -}}

{{/* Fails on a number that Helm has rounded: it reads each as a float. Takes (list path value). */}}
{{- define "waybill.checkNumbers" -}}
{{- $path := first . -}}
{{- $value := index . 1 -}}
{{- if or (kindIs "map" $value) (kindIs "slice" $value) -}}
  {{- range $key, $member := $value }}{{ include "waybill.checkNumbers" (list (printf "%s.%v" $path $key) $member) }}{{ end -}}
{{- else if and (kindIs "float64" $value) (or (ge $value 9007199254740992.0) (le $value -9007199254740992.0)) -}}
  {{- $advice := ternary "put quotes around it" "write it as ${NUMBER}, or give the flow as text, with `flow: |` or --set-file" (hasPrefix "flowEnv" $path) -}}
  {{- fail (printf "%s is a number that Helm would round: %s" $path $advice) -}}
{{- end -}}
{{- end -}}
