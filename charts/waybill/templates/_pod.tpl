{{/* What every pod's spec has. Takes (list $ files), where files maps a section to the key of its file. */}}
{{- define "waybill.pod" -}}
{{- $values := (first .).Values -}}
enableServiceLinks: false
securityContext: {{- toYaml $values.podSecurityContext | nindent 2 }}
{{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" }}
{{- with get $values $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
volumes:
  - name: tmp
    emptyDir: {}
  {{- range $section, $key := last . }}
  {{- with get (get $values $section) $key }}
  - name: {{ $section }}-{{ lower $key }}
    {{- if .secret }}
    secret:
      secretName: {{ .secret | quote }}
    {{- else }}
    configMap:
      name: {{ .configMap | quote }}
    {{- end }}
      items: [{key: {{ .key | quote }}, path: {{ $key }}}]
  {{- end }}
  {{- end }}
  {{- range $values.extraVolumes }}
  - {{ toJson . }}
  {{- end }}
{{- end -}}

{{/* What every container has. Takes the same as waybill.pod. */}}
{{- define "waybill.container" -}}
{{- $values := (first .).Values -}}
imagePullPolicy: {{ $values.imagePullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext: {{- toYaml $values.securityContext | nindent 2 }}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  {{- range $section, $key := last . }}
  {{- if get (get $values $section) $key }}
  - {name: {{ $section }}-{{ lower $key }}, mountPath: /etc/waybill/{{ $section }}, readOnly: true}
  {{- end }}
  {{- end }}
  {{- range $values.extraVolumeMounts }}
  - {{ toJson . }}
  {{- end }}
{{- end -}}

{{/* Liveness never depends on Kafka or Postgres. Readiness does, and only holds a rollout back. */}}
{{- define "waybill.probes" -}}
startupProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 2
  timeoutSeconds: 2
  failureThreshold: 60
livenessProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 5
  timeoutSeconds: 5
{{- end -}}

{{/*
The spec of a pod that runs one command of the stock image. Takes a dict of root, component, args,
files, and optionally env (YAML), envFrom and serviceAccount.
*/}}
{{- define "waybill.task" -}}
{{- $shared := list .root .files -}}
restartPolicy: Never
automountServiceAccountToken: {{ not (empty .serviceAccount) }}
{{- with .serviceAccount }}
serviceAccountName: {{ . | quote }}
{{- end }}
{{ include "waybill.pod" $shared }}
{{- with .root.Values.affinity.nodeAffinity }}
affinity: {nodeAffinity: {{ toJson . }}}
{{- end }}
containers:
  - name: {{ .component }}
    image: {{ include "waybill.stockImage" .root | quote }}
    args:
      {{- range .args }}
      - {{ include "waybill.literal" . }}
      {{- end }}
    {{- with .env }}
    env: {{- trim . | nindent 6 }}
    {{- end }}
    {{- with .envFrom }}
    envFrom: {{ toJson . }}
    {{- end }}
    resources: {{ toJson .root.Values.hooks.resources }}
    {{- include "waybill.container" $shared | nindent 4 }}
{{- end -}}

{{/* A hook's annotations, as YAML. Takes (list weight deletePolicy). */}}
{{- define "waybill.hook" -}}
helm.sh/hook: pre-install,pre-upgrade
helm.sh/hook-weight: {{ first . | quote }}
helm.sh/hook-delete-policy: {{ last . }}
{{- end -}}

{{/* A hook's Job. Takes the same as waybill.task. */}}
{{- define "waybill.job" -}}
{{- $hooks := .root.Values.hooks -}}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "waybill.metadata" (dict "root" .root "suffix" (print "-" .component) "component" .component
        "annotations" (include "waybill.hook" (list 0 "before-hook-creation") | fromYaml)) | nindent 2 }}
spec:
  backoffLimit: 2
  activeDeadlineSeconds: {{ int64 $hooks.deadlineSeconds }}
  # Time to read its log, which for topics says how existing ones differ.
  ttlSecondsAfterFinished: 600
  template:
    metadata:
      labels: {{ merge (include "waybill.selector" (list .root .component) | fromYaml) $hooks.podLabels | toJson }}
      annotations: {{ toJson $hooks.podAnnotations }}
    spec:
      {{- include "waybill.task" . | nindent 6 }}
{{- end -}}
