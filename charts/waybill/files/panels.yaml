# The dashboard's panels, three to a row. Each query is keyed by its legend; $PODS selects the release.
- title: Outcomes
  unit: ops
  queries:
    "{{outcome}}": sum by (outcome) (rate(waybill_messages_total{$PODS}[$__rate_interval])) > 0
- title: Lag
  unit: short
  queries:
    "{{topic}} {{partition}}": max by (topic, partition) (waybill_consumer_lag{$PODS})
- title: Reasons
  unit: bool_yes_no
  queries:
    "{{reason}}": max by (reason) (waybill_reason{$PODS}) > 0
- title: Handler time
  unit: s
  queries:
    p50: histogram_quantile(0.5, sum by (le) (rate(waybill_handler_duration_seconds_bucket{$PODS}[$__rate_interval])))
    p99: histogram_quantile(0.99, sum by (le) (rate(waybill_handler_duration_seconds_bucket{$PODS}[$__rate_interval])))
- title: Handlers
  unit: short
  queries:
    running: sum(waybill_handlers_in_flight{$PODS})
    past their timeout: sum(waybill_handlers_stuck{$PODS})
- title: Retries and errors
  unit: ops
  queries:
    retries: sum(rate(waybill_retries_total{$PODS}[$__rate_interval]))
    Kafka: sum(rate(waybill_fetch_errors_total{$PODS}[$__rate_interval]))
    "journal: {{class}}": sum by (class) (rate(waybill_journal_errors_total{$PODS}[$__rate_interval])) > 0
- title: Waiting
  unit: short
  queries:
    "{{state}}": sum by (state) (waybill_waiting_messages{$PODS})
    held keys: sum(waybill_held_keys{$PODS})
    overdue handoffs: sum(waybill_overdue_handoffs{$PODS})
- title: Oldest message
  unit: s
  queries:
    in memory: max(waybill_oldest_unfinished_seconds{$PODS})
    waiting: max(waybill_oldest_waiting_seconds{$PODS})
- title: Journal time, p99
  unit: s
  queries:
    "{{stage}}": histogram_quantile(0.99, sum by (le, stage) (rate(waybill_journal_duration_seconds_bucket{$PODS}[$__rate_interval])))
- title: Buffer in use
  unit: percentunit
  queries:
    "{{pod}}": waybill_buffer_used_ratio{$PODS}
- title: Memory
  unit: bytes
  queries:
    "{{pod}}": process_resident_memory_bytes{$PODS}
    Go's limit: min(go_gc_gomemlimit_bytes{$PODS})
- title: CPU cores
  unit: short
  queries:
    "{{pod}}": rate(process_cpu_seconds_total{$PODS}[$__rate_interval])
