{{- range $component, $deployed := dict "integration" (not .Values.console.only) "console" .Values.console.enabled }}
{{- with $.Values.networkPolicy }}
{{- if and .enabled $deployed }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "waybill.metadata" (dict "root" $ "component" $component "suffix" (ternary "-console" "" (eq $component "console"))) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "waybill.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  ingress:
    - ports: [{port: http}]
      from:
        - podSelector:
            matchLabels: {{- include "waybill.selector" (list $ "test") | nindent 14 }}
        {{- range .from }}
        - {{ toJson . }}
        {{- end }}
  {{- with .egress }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- range . }}
    - {{ toJson . }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
