{{- if .Values.dashboard.enabled }}
{{- $id := printf "%s/%s" .Release.Namespace (include "waybill.fullname" .) }}
{{- $pods := printf "namespace=%q, service=%q" .Release.Namespace (include "waybill.fullname" .) }}
{{- $source := dict "type" "prometheus" "uid" "${datasource}" }}
{{- $panels := list }}
{{- range $i, $panel := .Files.Get "files/panels.yaml" | fromYamlArray }}
  {{- $targets := list }}
  {{- range $legend, $query := $panel.queries }}
    {{- $targets = append $targets (dict "refId" (printf "Q%d" (len $targets)) "legendFormat" $legend "expr" (replace "$PODS" $pods $query)) }}
  {{- end }}
  {{- $panels = append $panels (dict "id" (add1 $i) "type" "timeseries" "title" $panel.title "datasource" $source "targets" $targets
        "fieldConfig" (dict "defaults" (dict "unit" $panel.unit "min" 0) "overrides" list)
        "gridPos" (dict "x" (mul (mod $i 3) 8) "y" (mul (div $i 3) 8) "w" 8 "h" 8)) }}
{{- end }}
{{- $uid := printf "waybill-%s" (sha256sum $id | trunc 16) }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "waybill.metadata" (dict "root" . "suffix" "-dashboard" "labels" .Values.dashboard.labels) | nindent 2 }}
data:
  {{ $uid }}.json: |
    {{- dict "uid" $uid "title" (print "Waybill: " $id) "tags" (list "waybill") "schemaVersion" 39 "graphTooltip" 1
          "refresh" "30s" "time" (dict "from" "now-3h" "to" "now") "panels" $panels
          "templating" (dict "list" (list (dict "name" "datasource" "label" "Prometheus" "type" "datasource" "query" "prometheus")))
        | toPrettyJson | nindent 4 }}
{{- end }}
