{{/*
The metadata of KEDA's Kafka trigger, as JSON. Without a topic, KEDA takes all that the group has
offsets for. Lag that does not move is left out: more replicas would not end a pause or an outage.
*/}}
{{- define "waybill.kedaTrigger" -}}
{{- $kafka := .Values.kafka -}}
{{- $keda := .Values.autoscaling.keda -}}
{{- $trigger := dict
      "consumerGroup" ($kafka.group | default (include "waybill.integration" .))
      "lagThreshold" (include "waybill.text" $keda.lagRecords)
      "offsetResetPolicy" (ternary "earliest" "latest" (eq ($kafka.startFrom | default "earliest" | toString | lower) "earliest"))
      "excludePersistentLag" "true" -}}
{{- if $keda.metadata.bootstrapServers -}}
{{- else if kindIs "map" $kafka.bootstrapServers -}}
  {{- $_ := set $trigger "bootstrapServersFromEnv" "KAFKA_BOOTSTRAP_SERVERS" -}}
{{- else -}}
  {{- $servers := list -}}
  {{- range regexFindAll "[^,\\s]+" (include "waybill.text" $kafka.bootstrapServers) -1 -}}
    {{- $address := regexReplaceAll "^\\w+://" . "" -}}
    {{- $servers = append $servers (ternary $address (print $address ":9092") (regexMatch ":\\d+$" $address)) -}}
  {{- end -}}
  {{- $_ := set $trigger "bootstrapServers" (join "," $servers) -}}
{{- end -}}
{{- /* An authentication of the user's may say these itself, and KEDA wants each in one place. */ -}}
{{- if not $keda.authenticationRef -}}
  {{- if hasSuffix "SSL" ($kafka.securityProtocol | default "") }}{{ $_ := set $trigger "tls" "enable" }}{{ end -}}
  {{- if $kafka.password -}}
    {{- $mechanisms := dict "SCRAM-SHA-512" "scram_sha512" "SCRAM-SHA-256" "scram_sha256" "PLAIN" "plaintext" -}}
    {{- $_ := set $trigger "sasl" (get $mechanisms ($kafka.saslMechanism | default "SCRAM-SHA-512")) -}}
  {{- end -}}
{{- end -}}
{{- mergeOverwrite $trigger $keda.metadata | toJson -}}
{{- end -}}

{{/* The spec of a TriggerAuthentication with the integration's Kafka login, as JSON. It is empty if none is needed. */}}
{{- define "waybill.kedaLogin" -}}
{{- $spec := dict -}}
{{- if not .Values.autoscaling.keda.authenticationRef -}}
  {{- $kafka := .Values.kafka -}}
  {{- $refusal := "KEDA cannot log in with %s: set autoscaling.keda.authenticationRef" -}}
  {{- if and (hasPrefix "SASL" ($kafka.securityProtocol | default "")) (not $kafka.password) -}}
    {{- fail (printf $refusal "this kind of SASL login") -}}
  {{- end -}}
  {{- if and $kafka.certificate (not $kafka.key) }}{{ fail (printf $refusal "a certificate and its key in one file") }}{{ end -}}
  {{- $parameters := dict "username" "username" "password" "password" "ca" "ca" "certificate" "cert" "key" "key" "keyPassword" "keyPassword" -}}
  {{- range $key, $value := omit $kafka "bootstrapServers" -}}
    {{- if kindIs "map" $value -}}
      {{- if or (hasKey $value "path") (not (hasKey $parameters $key)) }}{{ fail (printf $refusal (print "kafka." $key)) }}{{ end -}}
      {{- $list := ternary "secretTargetRef" "configMapTargetRef" (hasKey $value "secret") -}}
      {{- $reference := dict "parameter" (get $parameters $key) "name" ($value.secret | default $value.configMap) "key" $value.key -}}
      {{- $_ := set $spec $list (append (get $spec $list | default list) $reference) -}}
    {{- else if eq $key "username" -}}
      {{- $_ := set $spec "env" (list (dict "parameter" $key "name" "BASIS_MESSAGE_STORE_KAFKA_SASL_USERNAME" "containerName" "integration")) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- toJson $spec -}}
{{- end -}}
