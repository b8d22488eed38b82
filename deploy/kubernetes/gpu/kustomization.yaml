apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - autoscaler.yaml
  - service-monitor.yaml
labels:
  - pairs:
      app.kubernetes.io/name: tcdetect
    includeSelectors: true
