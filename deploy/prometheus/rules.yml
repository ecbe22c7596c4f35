# These watch faultd itself. Faults of jobs and devices come from the aggregator's own alerts, which name the culprit.
groups:
  - name: faultd
    rules:
      - alert: FaultdAggregatorDown
        expr: up{job="faultd"} == 0 or absent(up{job="faultd"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The aggregator is down, so no fault raises an alert. See journalctl -u fd-aggregator.
      - alert: FaultdDatabaseNotWritable
        expr: faultd_store_writable == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The aggregator cannot store events. Free its disk; the agents keep theirs meanwhile.
      - alert: FaultdAlertsUndelivered
        expr: faultd_alert_messages_queued > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Alerts do not reach {{ $labels.sink }}. fdctl alerts sinks says why."
      - alert: FaultdNodesSilent
        expr: faultd_nodes{state="silent"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} nodes do not report. fdctl nodes names them."
      - alert: FaultdBatchesRefused
        expr: rate(faultd_batches_refused_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The aggregator keeps refusing batches. Run fd-agent --check on the nodes that do not report.
      - alert: FaultdVerdictsLag
        expr: rate(faultd_verdict_cpu_seconds_total[5m]) > 0.7
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Verdicts take most of the aggregator's time, so alerts come late. Split the cluster.
