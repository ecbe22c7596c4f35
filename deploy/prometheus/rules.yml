# Single faults of jobs and devices come from the aggregator's own alerts, which name the culprit.
groups:
  # These watch faultd itself.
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
  # These watch the fleet, and what faultd does about it. Fit the shares and times to your cluster.
  - name: faultd-fleet
    rules:
      - alert: FaultdBreakerTripped
        expr: faultd_breaker_tripped == 1
        labels: {severity: critical}
        annotations:
          summary: Too many nodes failed, so no more are taken out. Find what they share, then run fdctl actions reset.
      - alert: FaultdActionsFailing
        expr: faultd_actions_open{outcome="failing"} > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The scheduler does not take {{ $value }} actions, so jobs may land on bad nodes. See fdctl actions."
      - alert: FaultdActionsRefused
        expr: faultd_actions_open{outcome="refused"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} actions were refused, so jobs may land on bad nodes. fdctl actions says why."
      - alert: FaultdActionsPending
        expr: faultd_actions_open{outcome="pending"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} actions wait for the scheduler to confirm them. See fdctl actions."
      - alert: FaultdManyNodesOutOfService
        expr: |
          faultd_nodes_by_service{service="out-of-service"} > 1
          and ignoring (service) faultd_nodes_by_service{service="out-of-service"}
            > ignoring (service) 0.05 * sum without (service) (faultd_nodes_by_service)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} nodes, over 5% of the cluster, are out of service. fdctl nodes names them."
      - alert: FaultdNodeLongOutOfService
        # A restart of the aggregator leaves a gap, which must not start the day again.
        expr: max without (device) (max_over_time(faultd_device_service{service="out-of-service"}[10m]))
        for: 24h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} has been out of service for a day. Repair it, then use fdctl node release."
      - alert: FaultdRepeatOffenders
        expr: faultd_repeat_offenders > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Different jobs keep failing on {{ $value }} devices. fdctl nodes names them."
      - alert: FaultdHardwareFailuresRising
        expr: |
          sum without (blame) (faultd_day_failures{blame=~"device|network|node"}) >= 5
          and sum without (blame) (faultd_day_failures{blame=~"device|network|node"})
            > 3 * sum without (blame) (avg_over_time(faultd_day_failures{blame=~"device|network|node"}[7d] offset 1d))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Hardware failed {{ $value }} times in a day, over three times as often as usual. See fdctl fleet."
