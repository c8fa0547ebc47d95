{{- /*
The token, like the console's session key, is drawn in the cluster, and its Secret is no part of
the release. Rendering thus gives the same text each time, and no upgrade, rollback or pruning touches
it. The Job may create Secrets but read none, and its rights go with it.
*/ -}}
{{- $sessionKey := and .Values.console.enabled (not .Values.console.sessionKey) }}
{{- if or (not .Values.admin.token) $sessionKey }}
{{- $name := print (include "waybill.fullname" .) "-token" }}
{{- $hook := include "waybill.hook" (list -1 "before-hook-creation,hook-succeeded") | fromYaml }}
{{- $metadata := include "waybill.metadata" (dict "root" . "suffix" "-token" "component" "token" "annotations" $hook) }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- $metadata | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- $metadata | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- $secrets := dict }}
{{- if not .Values.admin.token }}{{ $_ := set $secrets "token" (include "waybill.adminToken" . | fromYaml).secret }}{{ end }}
{{- if $sessionKey }}{{ $_ := set $secrets "session" (include "waybill.sessionKey" . | fromYaml).secret }}{{ end }}
{{- range $component, $secret := $secrets }}
---
{{ include "waybill.job" (dict "root" $ "component" $component "serviceAccount" $name "token" true "sections" dict
      "args" (list "create-token-secret" "--service-account=/var/run/secrets/kubernetes.io/serviceaccount" $secret)) }}
{{- end }}
{{- end }}
