{{- with .Values.ingress }}
{{- if .enabled }}
{{- if eq ($.Values.admin.auth | default "") "none" }}
{{- fail "ingress.enabled with admin.auth none would let anyone resend: guard that route with an Ingress of your own" }}
{{- end }}
{{- $host := required "ingress.host is required" .host }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "waybill.metadata" (dict "root" $ "annotations" .annotations) | nindent 2 }}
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
          - path: /admin
            pathType: Prefix
            backend:
              service: {name: {{ include "waybill.fullname" $ | quote }}, port: {name: http}}
{{- end }}
{{- end }}
