# For promtool test rules: those that take a day to fire.
rule_files:
  - ../../deploy/prometheus/rules.yml
evaluation_interval: 15m
tests:
  # Node a has two cards out, across a restart of the aggregator. Node b comes back, and c is in maintenance.
  - interval: 1m
    input_series:
      - {series: 'faultd_device_service{node="a",device="1",service="out-of-service"}', values: 1x598 stale _x3 1x900}
      - {series: 'faultd_device_service{node="a",device="2",service="out-of-service"}', values: 1x598 stale _x3 1x900}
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
