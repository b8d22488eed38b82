apiVersion: 1
providers:
  - name: tcdetect
    type: file
    options:
      path: /etc/grafana/dashboards
