apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: tcdetect
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: tcdetect
  endpoints:
    - {port: http, path: /metrics, interval: 15s}
