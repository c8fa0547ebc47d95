# Cases for `promtool test rules`. Each lists all the alerts that fire at a moment.
rule_files: [rules.json]
evaluation_interval: 1m
tests:
  - name: a healthy integration beside a failing one
    interval: 1m
    input_series:
      - {series: 'up{namespace="shop",service="orders"}', values: 1x60}
      - {series: 'waybill_messages_total{namespace="shop",service="orders",outcome="completed"}', values: 0+100x60}
      - {series: 'waybill_consumer_lag{namespace="shop",service="orders",partition="0"}', values: 9000x60}
      - {series: 'waybill_brake_engaged{namespace="shop",service="other"}', values: 1x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing", integration="orders", team="shop"})
        eval_time: 30m
        exp_samples: []

  - name: the last replica stops answering
    interval: 1m
    input_series:
      - {series: 'up{namespace="shop",service="orders",pod="a"}', values: 0x60}
      - {series: 'up{namespace="shop",service="orders",pod="b"}', values: 1x10 0x50}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing", integration="orders", team="shop"})
        eval_time: 10m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing", integration="orders", team="shop"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="WaybillDown"}', value: 1}

  - name: a dead letter alerts and resolves
    interval: 1m
    input_series:
      - {series: 'up{namespace="shop",service="orders"}', values: 1x60}
      - {series: 'waybill_messages_total{namespace="shop",service="orders",outcome="dead_lettered"}', values: 0x20 1x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing", integration="orders", team="shop"})
        eval_time: 19m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing", integration="orders", team="shop"})
        eval_time: 22m
        exp_samples:
          - {labels: '{alertname="WaybillDeadLetters"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing", integration="orders", team="shop"})
        eval_time: 40m
        exp_samples: []

  - name: failures before a new replica's first scrape
    interval: 1m
    input_series:
      - {series: 'up{namespace="shop",service="orders"}', values: 1x60}
      - {series: 'waybill_messages_total{namespace="shop",service="orders",outcome="dead_lettered"}', values: _x20 3x40}
      - {series: 'waybill_records_lost_total{namespace="shop",service="orders"}', values: _x20 9x40}
      - {series: 'waybill_store_rollbacks_total{namespace="shop",service="orders"}', values: _x20 2x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing", integration="orders", team="shop"})
        eval_time: 22m
        exp_samples:
          - {labels: '{alertname="WaybillDeadLetters"}', value: 1}
          - {labels: '{alertname="WaybillRecordsLost"}', value: 1}
          - {labels: '{alertname="WaybillStoreWentBack"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing", integration="orders", team="shop"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="WaybillRecordsLost"}', value: 1}
          - {labels: '{alertname="WaybillStoreWentBack"}', value: 1}

  - name: a record is stuck until the integration is paused
    interval: 1m
    input_series:
      - {series: 'up{namespace="shop",service="orders"}', values: 1x60}
      - {series: 'waybill_oldest_unfinished_seconds{namespace="shop",service="orders"}', values: 0+60x60}
      - {series: 'waybill_paused{namespace="shop",service="orders"}', values: 0x30 1x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing", integration="orders", team="shop"})
        eval_time: 15m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing", integration="orders", team="shop"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="WaybillRecordStuck"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing", integration="orders", team="shop"})
        eval_time: 35m
        exp_samples: []

  - name: a handler ignores its timeout
    interval: 1m
    input_series:
      - {series: 'up{namespace="shop",service="orders"}', values: 1x60}
      - {series: 'waybill_handlers_stuck{namespace="shop",service="orders"}', values: 1x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing", integration="orders", team="shop"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="WaybillRecordStuck"}', value: 1}

  - name: the journal fails once, and later for good
    interval: 1m
    input_series:
      - {series: 'up{namespace="shop",service="orders"}', values: 1x60}
      - {series: 'waybill_journal_errors_total{namespace="shop",service="orders",class="unavailable"}', values: 0x5 1x15 1+20x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing", integration="orders", team="shop"})
        eval_time: 12m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing", integration="orders", team="shop"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="WaybillJournalFailing"}', value: 1}

  - name: lag adds up over partitions, not over their owners
    interval: 1m
    input_series:
      - {series: 'up{namespace="shop",service="orders"}', values: 1x60}
      - {series: 'waybill_consumer_lag{namespace="shop",service="orders",partition="0",pod="a"}', values: 6000x60}
      - {series: 'waybill_consumer_lag{namespace="shop",service="orders",partition="0",pod="b"}', values: 6000x60}
      - {series: 'waybill_consumer_lag{namespace="shop",service="orders",partition="1",pod="b"}', values: 0x20 6000x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing", integration="orders", team="shop"})
        eval_time: 20m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing", integration="orders", team="shop"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="WaybillLagging"}', value: 1}

  - name: messages wait
    interval: 1m
    input_series:
      - {series: 'up{namespace="shop",service="orders"}', values: 1x60}
      - {series: 'waybill_oldest_waiting_seconds{namespace="shop",service="orders"}', values: 3000+60x60}
      - {series: 'waybill_waiting_retention_used_ratio{namespace="shop",service="orders"}', values: 0.4+0.01x60}
      - {series: 'waybill_overdue_handoffs{namespace="shop",service="orders"}', values: 0x10 1x50}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing", integration="orders", team="shop"})
        eval_time: 10m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing", integration="orders", team="shop"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="WaybillWaitingTooLong"}', value: 1}
          - {labels: '{alertname="WaybillWaitingNearRetention"}', value: 1}
          - {labels: '{alertname="WaybillHandoffOverdue"}', value: 1}

  - name: the brake engages and releases
    interval: 1m
    input_series:
      - {series: 'up{namespace="shop",service="orders"}', values: 1x60}
      - {series: 'waybill_brake_engaged{namespace="shop",service="orders"}', values: 0x5 1x10 0x45}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing", integration="orders", team="shop"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="WaybillBrakeEngaged"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing", integration="orders", team="shop"})
        eval_time: 20m
        exp_samples: []
