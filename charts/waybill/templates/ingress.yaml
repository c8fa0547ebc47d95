{{- if and .Values.ingress.enabled (eq (.Values.admin.auth | default "") "none") }}
{{- fail "ingress.enabled with admin.auth none would let anyone resend: guard that route with an Ingress of your own" }}
{{- end }}
{{- $all := list (dict "values" .Values.ingress "at" "ingress" "component" "integration" "suffix" "" "path" "/admin") }}
{{- if .Values.console.enabled }}
{{- $all = append $all (dict "values" .Values.console.ingress "at" "console.ingress" "component" "console" "suffix" "-console" "path" "/") }}
{{- end }}
{{- range $one := $all }}
{{- with .values }}
{{- if .enabled }}
{{- $host := required (print $one.at ".host is required") .host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "waybill.metadata" (dict "root" $ "suffix" $one.suffix "component" $one.component "annotations" .annotations) | nindent 2 }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  # Without a Secret, the controller uses its default certificate.
  tls:
    - hosts: [{{ quote $host }}]
      {{- with .tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: {{ $one.path }}
            pathType: Prefix
            backend:
              service: {name: {{ print (include "waybill.fullname" $) $one.suffix | quote }}, port: {name: http}}
{{- end }}
{{- end }}
{{- end }}
