# The alerts that no replica can raise by itself; reasons.yaml has the others.
# $PODS selects the release, and the other $NAMES are prometheusRule's values.
- alert: WaybillDown
  expr: absent(up{$PODS} == 1)
  for: 5m
  labels: {severity: critical, reason: no_replica}
  annotations:
    summary: No replica answers.
    description: See the pods' status and log. Records wait in Kafka until its retention ends.

- alert: WaybillReasonsMissing
  expr: count(up{$PODS} == 1) unless count(waybill_reason{$PODS})
  for: 15m
  labels: {severity: critical}
  annotations:
    summary: No replica exports waybill_reason, so most of these alerts cannot fire.
    description: Build the image with the chart's release of Waybill, and do not drop that metric.

- alert: WaybillLagging
  expr: sum(max by (topic, partition) (waybill_consumer_lag{$PODS})) > $LAG_RECORDS
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: The integration is {{ $value | humanize }} records behind.
    description: If no other alert says why, raise handling.concurrency or replicas.
