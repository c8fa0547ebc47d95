{{- if and .Values.podDisruptionBudget.enabled (not .Values.console.only) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "waybill.metadata" (dict "root" .) | nindent 2 }}
spec:
  maxUnavailable: {{ toJson .Values.podDisruptionBudget.maxUnavailable }}
  # Or an outage of Kafka or Postgres would stop every node from being drained.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "waybill.selector" (list . "integration") | nindent 6 }}
{{- end }}
