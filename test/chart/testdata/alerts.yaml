# Cases for `promtool test rules`, on what happens over time. Each lists all the alerts that
# fire at a moment. test/e2e/reasons_test.go fires each reason's alert from a real replica.
rule_files: [rules.json]
evaluation_interval: 1m
tests:
  - name: a healthy integration beside a failing one
    interval: 1m
    input_series:
      - {series: 'up{namespace="shop",service="orders"}', values: 1x60}
      - {series: 'waybill_reason{namespace="shop",service="orders",reason="paused"}', values: 0x60}
      - {series: 'waybill_consumer_lag{namespace="shop",service="orders",partition="0"}', values: 9000x60}
      - {series: 'waybill_reason{namespace="shop",service="other",reason="braked"}', values: 1x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing", integration="orders", team="shop"})
        eval_time: 30m
        exp_samples: []

  - name: the last replica stops answering
    interval: 1m
    input_series:
      - {series: 'up{namespace="shop",service="orders",pod="a"}', values: 0x60}
      - {series: 'up{namespace="shop",service="orders",pod="b"}', values: 1x10 0x50}
      - {series: 'waybill_reason{namespace="shop",service="orders",reason="paused"}', values: 0x10}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing", integration="orders", team="shop"})
        eval_time: 10m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing", integration="orders", team="shop"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="WaybillDown"}', value: 1}

  - name: the image is older than the chart
    interval: 1m
    input_series:
      - {series: 'up{namespace="shop",service="orders"}', values: 1x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing", integration="orders", team="shop"})
        eval_time: 10m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing", integration="orders", team="shop"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="WaybillReasonsMissing"}', value: 1}

  - name: a dead letter alerts and resolves
    interval: 1m
    input_series:
      - {series: 'up{namespace="shop",service="orders"}', values: 1x60}
      - {series: 'waybill_reason{namespace="shop",service="orders",reason="messages_failed"}', values: 0x20 1x9 0x30}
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

  - name: old counts come back after a gap in scraping
    interval: 1m
    input_series:
      - {series: 'up{namespace="shop",service="orders"}', values: 1x200}
      - {series: 'waybill_reason{namespace="shop",service="orders",reason="paused"}', values: 0x200}
      - {series: 'waybill_reason{namespace="shop",service="orders",reason="messages_failed"}', values: 0x9 _x80 0x100}
      - {series: 'waybill_reason{namespace="shop",service="orders",reason="records_lost"}', values: 0x9 _x80 0x100}
      - {series: 'waybill_reason{namespace="shop",service="orders",reason="store_went_back"}', values: 0x9 _x80 0x100}
      - {series: 'waybill_messages_total{namespace="shop",service="orders",outcome="dead_lettered"}', values: 3x9 _x80 3x100}
      - {series: 'waybill_records_lost_total{namespace="shop",service="orders"}', values: 9x9 _x80 9x100}
      - {series: 'waybill_store_rollbacks_total{namespace="shop",service="orders"}', values: 2x9 _x80 2x100}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing", integration="orders", team="shop"})
        eval_time: 92m
        exp_samples: []

  - name: a stuck record passes the threshold
    interval: 1m
    input_series:
      - {series: 'up{namespace="shop",service="orders"}', values: 1x60}
      - {series: 'waybill_oldest_unfinished_seconds{namespace="shop",service="orders"}', values: 0+60x60}
      - {series: 'waybill_reason{namespace="shop",service="orders",reason="record_stuck"}', values: 0 1x29 0x30}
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

  - name: the journal fails once, and later every other minute
    interval: 1m
    input_series:
      - {series: 'up{namespace="shop",service="orders"}', values: 1x60}
      - {series: 'waybill_reason{namespace="shop",service="orders",reason="postgres_unavailable"}', values: 0x5 1 0x13 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing", integration="orders", team="shop"})
        eval_time: 12m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing", integration="orders", team="shop"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="WaybillJournalFailing"}', value: 1}

  - name: a long rollout is not one replica that cannot join
    interval: 1m
    input_series:
      - {series: 'up{namespace="shop",service="orders"}', values: 1x60}
      - {series: 'waybill_reason{namespace="shop",service="orders",reason="joining",pod="a"}', values: 1x5 0x54}
      - {series: 'waybill_reason{namespace="shop",service="orders",reason="joining",pod="b"}', values: _x5 1x5 0x49}
      - {series: 'waybill_reason{namespace="shop",service="orders",reason="joining",pod="c"}', values: _x10 1x49}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing", integration="orders", team="shop"})
        eval_time: 15m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing", integration="orders", team="shop"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="WaybillNotConsuming"}', value: 1}

  - name: lag adds up over partitions, not over their owners
    interval: 1m
    input_series:
      - {series: 'up{namespace="shop",service="orders"}', values: 1x60}
      - {series: 'waybill_reason{namespace="shop",service="orders",reason="paused"}', values: 0x60}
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

  - name: a waiting message passes the threshold
    interval: 1m
    input_series:
      - {series: 'up{namespace="shop",service="orders"}', values: 1x60}
      - {series: 'waybill_reason{namespace="shop",service="orders",reason="keys_held"}', values: 1x60}
      - {series: 'waybill_oldest_waiting_seconds{namespace="shop",service="orders"}', values: 3000+60x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing", integration="orders", team="shop"})
        eval_time: 10m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing", integration="orders", team="shop"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="WaybillWaitingTooLong"}', value: 1}
