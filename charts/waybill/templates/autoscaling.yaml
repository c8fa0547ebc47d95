{{- with .Values.autoscaling }}
{{- $target := dict "apiVersion" "apps/v1" "kind" "Deployment" "name" (include "waybill.fullname" $) }}
{{- $metadata := include "waybill.metadata" (dict "root" $) }}
{{- /* Each change moves partitions, so shrink only after a calm while, and by one replica for each drain. */}}
{{- $period := include "waybill.gracePeriod" $ | int | max 60 | min 1800 }}
{{- $behavior := mergeOverwrite (dict "scaleDown" (dict "stabilizationWindowSeconds" 300
      "policies" (list (dict "type" "Pods" "value" 1 "periodSeconds" $period)))) .behavior }}

{{- if eq .kind "hpa" }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- $metadata | nindent 2 }}
spec:
  scaleTargetRef: {{ toJson $target }}
  minReplicas: {{ int .minReplicas }}
  maxReplicas: {{ int .maxReplicas }}
  behavior: {{ toJson $behavior }}
  {{- with .hpa.metrics }}
  metrics: {{ toJson . }}
  {{- else }}
  metrics:
    # Of this container alone: a sidecar without a request would leave the pod with no utilization.
    - type: ContainerResource
      containerResource:
        name: cpu
        container: integration
        target: {type: Utilization, averageUtilization: {{ int .hpa.cpuPercent }}}
  {{- end }}

{{- else if eq .kind "keda" }}
{{- $login := include "waybill.kedaLogin" $ | fromJson }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{- $metadata | nindent 2 }}
spec:
  scaleTargetRef: {{ toJson $target }}
  minReplicaCount: {{ int .minReplicas }}
  maxReplicaCount: {{ int .maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig: {behavior: {{ toJson $behavior }}}
  triggers:
    - type: kafka
      metadata: {{ include "waybill.kedaTrigger" $ }}
      {{- with .keda.authenticationRef | default (and $login (pick $target "name")) }}
      authenticationRef: {{ toJson . }}
      {{- end }}
    {{- range .keda.extraTriggers }}
    - {{ toJson . }}
    {{- end }}
{{- if $login }}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata: {{- $metadata | nindent 2 }}
spec: {{ toJson $login }}
{{- end }}
{{- end }}
{{- end }}
