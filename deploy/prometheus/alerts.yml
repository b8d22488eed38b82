groups:
  - name: tcdetect
    rules:
      - alert: TcdetectDown
        expr: absent(up{job="tcdetect"} == 1)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No instance of tcdetect answers.

      - alert: TcdetectErrors
        expr: |
          sum by (job) (rate(tcdetect_requests_total{route=~"/v1/(detect|classify|feeds/[^/]+)", status=~"5.."}[15m]))
          / sum by (job) (rate(tcdetect_requests_total{route=~"/v1/(detect|classify|feeds/[^/]+)", status=~"[25].."}[15m]))
          > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of scoring requests fail or miss the deadline.

      - alert: TcdetectSlow
        expr: |
          histogram_quantile(0.95, sum by (job, le) (
            rate(tcdetect_request_duration_seconds_bucket{route="/v1/detect"}[15m])
          )) > 120
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One request in twenty takes over two minutes.

      - alert: TcdetectSaturated
        expr: |
          avg_over_time(tcdetect_queue_depth[5m]) > 0.8 * clamp_min(tcdetect_queue_capacity, 1)
          or sum without (route, status) (rate(tcdetect_requests_total{status="429"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The queue is nearly full, or requests are turned away.

      - alert: TcdetectDecoderCrashes
        expr: increase(tcdetect_worker_crashes_total[30m]) > 3
        labels: {severity: warning}
        annotations:
          summary: Decode workers keep dying, from damaged files or lack of memory.

      # The gauge is 0 after a restart, so the rule looks back past it.
      - alert: TcdetectStaleInput
        expr: time() - max by (job) (max_over_time(tcdetect_newest_field_timestamp_seconds[7d]) > 0) > 12 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The newest field scored is over 12 hours old.

      - alert: TcdetectInputDrift
        expr: |
          sum by (job) (rate(tcdetect_input_drift_ratio_sum[6h]))
          / sum by (job) (rate(tcdetect_input_drift_ratio_count[6h])) > 1
          or abs(log2(
            sum by (job) (rate(tcdetect_input_spread_ratio_sum[6h]))
            / sum by (job) (rate(tcdetect_input_spread_ratio_count[6h]))
          )) > 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The mean or the spread of the OLR is far from that of the training data.

      - alert: TcdetectInputMissing
        expr: |
          sum by (job) (rate(tcdetect_input_missing_ratio_sum[6h]))
          / sum by (job) (rate(tcdetect_input_missing_ratio_count[6h])) > 0.1
          or sum by (job) (rate(tcdetect_scored_fraction_sum[6h]))
          / sum by (job) (rate(tcdetect_scored_fraction_count[6h])) < 0.8
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Much of the input is missing or unscored, so storms may go unseen.

      - alert: TcdetectOnCpu
        expr: tcdetect_model_info{provider="CPUExecutionProvider"} and on (job, instance) tcdetect_gpu_expected == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The model runs on the CPU where a GPU was meant.

      - alert: TcdetectReloadFailed
        expr: increase(tcdetect_model_reloads_total{result="failure"}[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A new bundle was refused, and the old one still serves.

      # The time is stored with the storm, so a restart neither repeats this nor hides it.
      - alert: TcdetectNewCyclone
        expr: time() - max by (job, feed, basin, storm_id) (tcdetect_feed_storm_announced_timestamp_seconds) < 3600
        labels: {severity: info}
        annotations:
          summary: "Feed {{ $labels.feed }} has a new cyclone in basin {{ $labels.basin }}: storm {{ $labels.storm_id }}."

      - alert: TcdetectFeedStale
        expr: max by (job, feed) (tcdetect_feed_age_seconds) > 4 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The newest frame of feed {{ $labels.feed }} is over 4 hours old.

      - alert: TcdetectFeedUnreadable
        expr: max by (job, feed) (tcdetect_feed_readable) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Feed {{ $labels.feed }} cannot be read, so its storms raise no alerts.
