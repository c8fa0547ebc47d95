{{- /* On an install, the hooks run before the release's own account exists. */ -}}
{{- with .Values.hooks.serviceAccount.annotations }}
{{- $annotations := merge (include "waybill.hook" (list -1 "before-hook-creation,hook-succeeded") | fromYaml) . }}
{{- $metadata := include "waybill.metadata" (dict "root" $ "component" "hooks" "annotations" $annotations) | fromYaml }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- set $metadata "name" (include "waybill.hookAccount" $) | toYaml | nindent 2 }}
automountServiceAccountToken: false
{{- end }}
