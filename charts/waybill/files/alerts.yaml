# The PrometheusRule's alerts. $PODS selects the release; the other $NAMES are prometheusRule's values.
- alert: WaybillDown
  expr: absent(up{$PODS} == 1)
  for: 5m
  labels: {severity: critical}
  annotations:
    summary: No replica answers.
    description: See the pods' status and log. Records wait in Kafka until its retention ends.

# The second half counts a new replica's failures from before its first scrape, which increase() misses.
- alert: WaybillDeadLetters
  expr: |-
    sum(
      increase(waybill_messages_total{$PODS, outcome=~"dead_lettered|unsupported|gone"}[10m]) > 0
      or (waybill_messages_total{$PODS, outcome=~"dead_lettered|unsupported|gone"} > 0
        unless waybill_messages_total{$PODS} offset 10m)
    )
  labels: {severity: warning}
  annotations:
    summary: Messages have failed for good.
    description: Find the cause in the journal, mend it, and resend them.

- alert: WaybillRecordStuck
  expr: |-
    (max(waybill_oldest_unfinished_seconds{$PODS}) > $STUCK_SECONDS or sum(waybill_handlers_stuck{$PODS}) > 0)
    unless max(waybill_paused{$PODS}) == 1
  for: 5m
  labels: {severity: critical}
  annotations:
    summary: A record does not finish, and its partition's offset cannot move.
    description: The log names its key, offset and error.

- alert: WaybillJournalFailing
  expr: sum by (class) (rate(waybill_journal_errors_total{$PODS}[2m])) > 0
  for: 5m
  labels: {severity: critical}
  annotations:
    summary: The journal cannot be written ({{ $labels.class }}).
    description: Nothing is lost, and nothing moves. helm test says how to mend it.

- alert: WaybillLagging
  expr: sum(max by (partition) (waybill_consumer_lag{$PODS})) > $LAG_RECORDS
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: The integration is {{ $value | humanize }} records behind.
    description: If it is neither paused nor stuck, raise handling.concurrency or replicas.

- alert: WaybillWaitingTooLong
  expr: max(waybill_oldest_waiting_seconds{$PODS}) > $WAITING_SECONDS
  for: 5m
  labels: {severity: warning}
  annotations:
    summary: A message has been waiting for {{ $value | humanizeDuration }}.
    description: List the held keys, then resend or skip what holds them.

- alert: WaybillWaitingNearRetention
  expr: max(waybill_waiting_retention_used_ratio{$PODS}) > 0.5
  for: 5m
  labels: {severity: critical}
  annotations:
    summary: A waiting message exists only in Kafka, and over half of its retention has passed.
    description: Release it, or raise the topic's retention.

- alert: WaybillHandoffOverdue
  expr: sum(waybill_overdue_handoffs{$PODS}) > 0
  for: 5m
  labels: {severity: warning}
  annotations:
    summary: A handoff is past its deadline.
    description: Complete it or fail it.

- alert: WaybillBrakeEngaged
  expr: max(waybill_brake_engaged{$PODS}) == 1
  for: 2m
  labels: {severity: critical}
  annotations:
    summary: Nearly every message fails, so the brake has engaged.
    description: Look at the target. The brake releases by itself when messages succeed again.

- alert: WaybillRecordsLost
  expr: |-
    sum(
      increase(waybill_records_lost_total{$PODS}[1h]) > 0
      or (waybill_records_lost_total{$PODS} > 0 unless waybill_records_lost_total{$PODS} offset 1h)
    )
  labels: {severity: critical}
  annotations:
    summary: Kafka's retention removed records before they were read.
    description: The log has their offsets. Ask the producer to send them again.

- alert: WaybillStoreWentBack
  expr: |-
    sum(
      increase(waybill_store_rollbacks_total{$PODS}[1h]) > 0
      or (waybill_store_rollbacks_total{$PODS} > 0 unless waybill_store_rollbacks_total{$PODS} offset 1h)
    )
  labels: {severity: critical}
  annotations:
    summary: The journal has lost writes, as after a failover to a standby that lagged.
    description: The records are read from Kafka again, and steps may be repeated. Check the resends and skips from just before.
