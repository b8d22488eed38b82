apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: tcdetect
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: tcdetect}
  minReplicas: 1
  maxReplicas: 4
  metrics:
    # From prometheus-adapter. It rises whether the GPU or decoding is the bottleneck.
    - type: Pods
      pods:
        metric: {name: tcdetect_queue_depth}
        target: {type: AverageValue, averageValue: "4"}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 600}
