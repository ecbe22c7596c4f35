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
  # Node a has two cards out, across a restart of the aggregator. Node b comes back, and c is in maintenance.
  - interval: 1m
    input_series:
      - {series: 'faultd_device_service{node="a",device="1",service="out-of-service"}', values: 1x600 stale _x3 1x900}
      - {series: 'faultd_device_service{node="a",device="2",service="out-of-service"}', values: 1x600 stale _x3 1x900}
      - {series: 'faultd_device_service{node="b",device="",service="out-of-service"}', values: 1x1200 stale}
      - {series: 'faultd_device_service{node="c",device="",service="maintenance"}', values: 1x1500}
    alert_rule_test:
      - {alertname: FaultdNodeLongOutOfService, eval_time: 23h, exp_alerts: []}
      - alertname: FaultdNodeLongOutOfService
        eval_time: 24h30m
        exp_alerts:
          - exp_labels: {node: a, service: out-of-service, severity: warning}
            exp_annotations: {summary: "a has been out of service for a day. Repair it, then use fdctl node release."}
  # Hardware fails twice a day. Then more jobs fail by their own errors, and an hour later the network fails.
  - interval: 5m
    input_series:
      - {series: 'faultd_day_failures{blame="device"}', values: 2x324}
      - {series: 'faultd_day_failures{blame="job"}', values: 3x300 90x24}
      - {series: 'faultd_day_failures{blame="network"}', values: 0x312 5x12}
    alert_rule_test:
      - {alertname: FaultdHardwareFailuresRising, eval_time: 26h, exp_alerts: []}
      - alertname: FaultdHardwareFailuresRising
        eval_time: 26h30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Hardware failed 7 times in a day, over three times as often as usual. See fdctl fleet.
