{{- if .Values.serviceAccount.create }}
{{- $metadata := include "waybill.metadata" (dict "root" . "annotations" .Values.serviceAccount.annotations) | fromYaml }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- set $metadata "name" (include "waybill.serviceAccount" .) | toYaml | nindent 2 }}
automountServiceAccountToken: false
{{- end }}
