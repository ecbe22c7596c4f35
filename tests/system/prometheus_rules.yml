# For promtool test rules: all is well for five minutes, then everything goes wrong.
rule_files:
  - ../../deploy/prometheus/rules.yml
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="faultd"}', values: 1x5 0x40}
      - {series: faultd_store_writable, values: 1x5 0x40}
      - {series: 'faultd_nodes{state="silent"}', values: 0x5 3x40}
      - {series: faultd_alert_messages_queued, values: 0x5 2x40}
      - {series: faultd_batches_refused_total, values: 0x5 1+1x40}
      - {series: faultd_verdict_cpu_seconds_total, values: 0+1x5 60+55x40}
    promql_expr_test:
      - {expr: count(ALERTS), eval_time: 5m, exp_samples: []}
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 40m, exp_samples: [{labels: "{}", value: 6}]}
  # The target was never configured.
  - promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples: [{labels: '{alertname="FaultdAggregatorDown"}', value: 1}]
  # The same for the fleet. Only the cluster "small" stays quiet: one node of its four is out.
  - interval: 1m
    input_series:
      - {series: 'up{job="faultd"}', values: 1x45}
      - {series: faultd_breaker_tripped, values: 0x5 1x40}
      - {series: 'faultd_actions_open{outcome="failing"}', values: 0x5 1x40}
      - {series: 'faultd_actions_open{outcome="refused"}', values: 0x5 1x40}
      - {series: 'faultd_actions_open{outcome="pending"}', values: 0x5 1x40}
      - {series: 'faultd_actions_open{outcome="would-have"}', values: 4x45}
      - {series: faultd_repeat_offenders, values: 0x5 2x40}
      - {series: 'faultd_nodes_by_service{instance="large",service="in-service"}', values: 96x5 94x40}
      - {series: 'faultd_nodes_by_service{instance="large",service="out-of-service"}', values: 4x5 6x40}
      - {series: 'faultd_nodes_by_service{instance="small",service="in-service"}', values: 3x45}
      - {series: 'faultd_nodes_by_service{instance="small",service="out-of-service"}', values: 1x45}
    promql_expr_test:
      - {expr: count(ALERTS), eval_time: 5m, exp_samples: []}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="FaultdBreakerTripped"}', value: 1}
          - {labels: '{alertname="FaultdActionsFailing"}', value: 1}
          - {labels: '{alertname="FaultdActionsRefused"}', value: 1}
          - {labels: '{alertname="FaultdActionsPending"}', value: 1}
          - {labels: '{alertname="FaultdRepeatOffenders"}', value: 1}
          - {labels: '{alertname="FaultdManyNodesOutOfService",instance="large"}', value: 1}
