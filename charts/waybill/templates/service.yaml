{{- if not .Values.console.only }}
apiVersion: v1
kind: Service
metadata:
  {{- include "waybill.metadata" (dict "root" . "annotations" .Values.service.annotations) | nindent 2 }}
spec:
  # Pods are not ready while Kafka or Postgres is in trouble, which is when /admin is needed most.
  publishNotReadyAddresses: true
  selector: {{- include "waybill.selector" (list . "integration") | nindent 4 }}
  ports:
    - {name: http, port: {{ int .Values.service.port }}, targetPort: http}
{{- end }}
