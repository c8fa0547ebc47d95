{{- if not .Values.console.only }}
{{- $annotations := merge (dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation") .Values.hooks.podAnnotations -}}
{{- $url := printf "--url=http://%s:%d" (include "waybill.fullname" .) (int .Values.service.port) }}
apiVersion: v1
kind: Pod
metadata:
  {{- include "waybill.metadata" (dict "root" . "suffix" "-test" "component" "test" "labels" .Values.hooks.podLabels "annotations" $annotations) | nindent 2 }}
spec:
  {{- include "waybill.task" (dict "root" . "component" "test" "args" (list "doctor" $url)
        "serviceAccount" (include "waybill.serviceAccount" .) "token" .Values.serviceAccount.automountToken
        "sections" (include "waybill.sections" . | fromJson)
        "env" (include "waybill.env" .) "envFrom" .Values.extraEnvFrom) | nindent 2 }}
{{- end }}
