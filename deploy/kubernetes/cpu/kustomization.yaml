apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../gpu
images:
  - {name: tcdetect, newTag: cpu}
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: remove, path: /spec/template/spec/tolerations}
      - {op: remove, path: /spec/template/spec/containers/0/resources/requests/nvidia.com~1gpu}
      - {op: remove, path: /spec/template/spec/containers/0/resources/limits/nvidia.com~1gpu}
      # As many as the CPU request, which the process cannot see.
      - {op: add, path: /spec/template/spec/containers/0/env/-, value: {name: TCDETECT_THREADS, value: "4"}}
  - target: {kind: HorizontalPodAutoscaler}
    patch: |
      - op: replace
        path: /spec/metrics
        value:
          - type: Resource
            resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}
