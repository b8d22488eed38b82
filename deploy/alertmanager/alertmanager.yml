# Until the two receivers are given an address, alerts go no further than Alertmanager's own page.
route:
  receiver: operators
  group_by: [alertname]
  routes:
    - matchers: ['alertname="TcdetectNewCyclone"']
      receiver: forecasters
      # One message for each storm, at once.
      group_by: [alertname, feed, storm_id]
      group_wait: 0s

receivers:
  - name: operators
  - name: forecasters
    # The alert ends after an hour, which does not mean that the storm has.
    # webhook_configs:
    #   - {url: "https://chat.example/hook", send_resolved: false}
