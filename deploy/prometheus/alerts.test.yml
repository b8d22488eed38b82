# promtool test rules deploy/prometheus/alerts.test.yml
# Most cases have a job `bad` that must fire, and a job `good` that must not.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: down only when every instance is
    interval: 1m
    input_series:
      - series: 'up{job="tcdetect", instance="a"}'
        values: 0x20
      - series: 'up{job="tcdetect", instance="b"}'
        values: 1x9 0x10
    alert_rule_test:
      - {eval_time: 9m, alertname: TcdetectDown, exp_alerts: []}
      - eval_time: 15m
        alertname: TcdetectDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No instance of tcdetect answers.

  - name: deadlines are errors, and bad files are not
    interval: 1m
    input_series:
      - series: 'tcdetect_requests_total{job="bad", route="/v1/detect", status="200"}'
        values: 0+9x30
      - series: 'tcdetect_requests_total{job="bad", route="/v1/detect", status="504"}'
        values: 0+1x30
      - series: 'tcdetect_requests_total{job="good", route="/v1/detect", status="200"}'
        values: 0+99x30
      - series: 'tcdetect_requests_total{job="good", route="/v1/detect", status="500"}'
        values: 0+1x30
      - series: 'tcdetect_requests_total{job="good", route="/v1/detect", status="422"}'
        values: 0+50x30
    alert_rule_test:
      - {eval_time: 3m, alertname: TcdetectErrors, exp_alerts: []}
      - eval_time: 20m
        alertname: TcdetectErrors
        exp_alerts:
          - exp_labels: {job: bad, severity: critical}
            exp_annotations:
              summary: Over 5% of scoring requests fail or miss the deadline.

  - name: slow requests
    interval: 1m
    input_series:
      - series: 'tcdetect_request_duration_seconds_bucket{job="bad", route="/v1/detect", le="120.0"}'
        values: 0+80x40
      - series: 'tcdetect_request_duration_seconds_bucket{job="bad", route="/v1/detect", le="300.0"}'
        values: 0+100x40
      - series: 'tcdetect_request_duration_seconds_bucket{job="bad", route="/v1/detect", le="+Inf"}'
        values: 0+100x40
      - series: 'tcdetect_request_duration_seconds_bucket{job="good", route="/v1/detect", le="120.0"}'
        values: 0+99x40
      - series: 'tcdetect_request_duration_seconds_bucket{job="good", route="/v1/detect", le="300.0"}'
        values: 0+100x40
      - series: 'tcdetect_request_duration_seconds_bucket{job="good", route="/v1/detect", le="+Inf"}'
        values: 0+100x40
    alert_rule_test:
      - {eval_time: 10m, alertname: TcdetectSlow, exp_alerts: []}
      - eval_time: 30m
        alertname: TcdetectSlow
        exp_alerts:
          - exp_labels: {job: bad, severity: warning}
            exp_annotations:
              summary: One request in twenty takes over two minutes.

  - name: a long queue, or refusals
    interval: 1m
    input_series:
      - series: 'tcdetect_queue_depth{job="bad"}'
        values: 15x30
      - series: 'tcdetect_queue_capacity{job="bad"}'
        values: 16x30
      - series: 'tcdetect_queue_depth{job="good"}'
        values: 3x30
      - series: 'tcdetect_queue_capacity{job="good"}'
        values: 16x30
      - series: 'tcdetect_requests_total{job="good", route="/v1/detect", status="429"}'
        values: 0x5 9x24
      - series: 'tcdetect_requests_total{job="refusing", route="/v1/detect", status="429"}'
        values: 0+2x30
    alert_rule_test:
      - eval_time: 20m
        alertname: TcdetectSaturated
        exp_alerts:
          - exp_labels: {job: bad, severity: warning}
            exp_annotations:
              summary: The queue is nearly full, or requests are turned away.
          - exp_labels: {job: refusing, severity: warning}
            exp_annotations:
              summary: The queue is nearly full, or requests are turned away.

  - name: one crash is not a pattern
    interval: 1m
    input_series:
      - series: 'tcdetect_worker_crashes_total{job="bad"}'
        values: 0+1x30
      - series: 'tcdetect_worker_crashes_total{job="good"}'
        values: 0x9 1x20
    alert_rule_test:
      - eval_time: 30m
        alertname: TcdetectDecoderCrashes
        exp_alerts:
          - exp_labels: {job: bad, severity: warning}
            exp_annotations:
              summary: Decode workers keep dying, from damaged files or lack of memory.

  - name: a feed that stopped is still stale after a restart
    interval: 1h
    input_series:
      - series: 'tcdetect_newest_field_timestamp_seconds{job="bad"}'
        values: 3600x3 0x20
      - series: 'tcdetect_newest_field_timestamp_seconds{job="good"}'
        values: 1+3600x24
      - series: 'tcdetect_newest_field_timestamp_seconds{job="unused"}'
        values: 0x24
    alert_rule_test:
      - {eval_time: 12h, alertname: TcdetectStaleInput, exp_alerts: []}
      - eval_time: 14h
        alertname: TcdetectStaleInput
        exp_alerts:
          - exp_labels: {job: bad, severity: warning}
            exp_annotations:
              summary: The newest field scored is over 12 hours old.

  - name: a shifted mean, or a flattened field
    interval: 10m
    input_series:
      - series: 'tcdetect_input_drift_ratio_sum{job="bad"}'
        values: 0+15x20
      - series: 'tcdetect_input_drift_ratio_count{job="bad"}'
        values: 0+10x20
      - series: 'tcdetect_input_spread_ratio_sum{job="bad"}'
        values: 0+10x20
      - series: 'tcdetect_input_spread_ratio_count{job="bad"}'
        values: 0+10x20
      - series: 'tcdetect_input_drift_ratio_sum{job="flat"}'
        values: 0+2x20
      - series: 'tcdetect_input_drift_ratio_count{job="flat"}'
        values: 0+10x20
      - series: 'tcdetect_input_spread_ratio_sum{job="flat"}'
        values: 0+3x20
      - series: 'tcdetect_input_spread_ratio_count{job="flat"}'
        values: 0+10x20
      - series: 'tcdetect_input_drift_ratio_sum{job="good"}'
        values: 0+4x20
      - series: 'tcdetect_input_drift_ratio_count{job="good"}'
        values: 0+10x20
      - series: 'tcdetect_input_spread_ratio_sum{job="good"}'
        values: 0+9x20
      - series: 'tcdetect_input_spread_ratio_count{job="good"}'
        values: 0+10x20
    alert_rule_test:
      - {eval_time: 30m, alertname: TcdetectInputDrift, exp_alerts: []}
      - eval_time: 2h
        alertname: TcdetectInputDrift
        exp_alerts:
          - exp_labels: {job: bad, severity: warning}
            exp_annotations:
              summary: The mean or the spread of the OLR is far from that of the training data.
          - exp_labels: {job: flat, severity: warning}
            exp_annotations:
              summary: The mean or the spread of the OLR is far from that of the training data.

  - name: missing input
    interval: 10m
    input_series:
      - series: 'tcdetect_input_missing_ratio_sum{job="bad"}'
        values: 0+30x20
      - series: 'tcdetect_input_missing_ratio_count{job="bad"}'
        values: 0+100x20
      - series: 'tcdetect_scored_fraction_sum{job="banded"}'
        values: 0+60x20
      - series: 'tcdetect_scored_fraction_count{job="banded"}'
        values: 0+100x20
      - series: 'tcdetect_input_missing_ratio_sum{job="good"}'
        values: 0+2x20
      - series: 'tcdetect_input_missing_ratio_count{job="good"}'
        values: 0+100x20
    alert_rule_test:
      - eval_time: 2h
        alertname: TcdetectInputMissing
        exp_alerts:
          - exp_labels: {job: bad, severity: warning}
            exp_annotations:
              summary: Much of the input is missing or unscored, so storms may go unseen.
          - exp_labels: {job: banded, severity: warning}
            exp_annotations:
              summary: Much of the input is missing or unscored, so storms may go unseen.

  - name: the CPU only where a GPU was meant
    interval: 1m
    input_series:
      - series: 'tcdetect_model_info{job="bad", provider="CPUExecutionProvider"}'
        values: 1x10
      - series: 'tcdetect_gpu_expected{job="bad"}'
        values: 1x10
      - series: 'tcdetect_model_info{job="good", provider="CUDAExecutionProvider"}'
        values: 1x10
      - series: 'tcdetect_gpu_expected{job="good"}'
        values: 1x10
      - series: 'tcdetect_model_info{job="laptop", provider="CPUExecutionProvider"}'
        values: 1x10
      - series: 'tcdetect_gpu_expected{job="laptop"}'
        values: 0x10
    alert_rule_test:
      - eval_time: 5m
        alertname: TcdetectOnCpu
        exp_alerts:
          - exp_labels: {job: bad, provider: CPUExecutionProvider, severity: critical}
            exp_annotations:
              summary: The model runs on the CPU where a GPU was meant.

  - name: a refused bundle
    interval: 1m
    input_series:
      - series: 'tcdetect_model_reloads_total{job="bad", result="failure"}'
        values: 0x4 1x60
      - series: 'tcdetect_model_reloads_total{job="good", result="success"}'
        values: 0x4 1x60
    alert_rule_test:
      - eval_time: 10m
        alertname: TcdetectReloadFailed
        exp_alerts:
          - exp_labels: {job: bad, result: failure, severity: warning}
            exp_annotations:
              summary: A new bundle was refused, and the old one still serves.
      - {eval_time: 50m, alertname: TcdetectReloadFailed, exp_alerts: []}

  - name: a new cyclone, for its first hour
    interval: 1m
    input_series:
      - series: 'tcdetect_feed_storm_announced_timestamp_seconds{job="a", feed="goes", basin="NA", storm_id="1"}'
        values: 0x200
      - series: 'tcdetect_feed_storm_announced_timestamp_seconds{job="a", feed="goes", basin="EP", storm_id="2"}'
        values: _x90 5400x110
    alert_rule_test:
      - eval_time: 95m
        alertname: TcdetectNewCyclone
        exp_alerts:
          - exp_labels: {job: a, feed: goes, basin: EP, storm_id: "2", severity: info}
            exp_annotations:
              summary: "Feed goes has a new cyclone in basin EP: storm 2."
      - {eval_time: 160m, alertname: TcdetectNewCyclone, exp_alerts: []}

  - name: a stale feed and a damaged one, beside a sound one
    interval: 1m
    input_series:
      - series: 'tcdetect_feed_age_seconds{job="a", feed="stopped"}'
        values: 14000+60x30
      - series: 'tcdetect_feed_age_seconds{job="a", feed="live"}'
        values: 3600x30
      - series: 'tcdetect_feed_readable{job="a", feed="live"}'
        values: 1x30
      - series: 'tcdetect_feed_readable{job="a", feed="damaged"}'
        values: 0x30
    alert_rule_test:
      - eval_time: 30m
        alertname: TcdetectFeedStale
        exp_alerts:
          - exp_labels: {job: a, feed: stopped, severity: warning}
            exp_annotations:
              summary: The newest frame of feed stopped is over 4 hours old.
      - eval_time: 30m
        alertname: TcdetectFeedUnreadable
        exp_alerts:
          - exp_labels: {job: a, feed: damaged, severity: critical}
            exp_annotations:
              summary: Feed damaged cannot be read, so its storms raise no alerts.
