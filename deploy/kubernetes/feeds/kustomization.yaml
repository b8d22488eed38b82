# Feeds have one writer, so this runs one pod, and stops it before it starts the next.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - claim.yaml
patches:
  - patch: |
      $patch: delete
      apiVersion: autoscaling/v2
      kind: HorizontalPodAutoscaler
      metadata: {name: tcdetect}
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: tcdetect}
      spec:
        replicas: 1
        strategy: {type: Recreate, rollingUpdate: null}
        template:
          spec:
            securityContext: {fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch}
            containers:
              - name: tcdetect
                env:
                  - {name: TCDETECT_FEEDS, value: /feeds}
                volumeMounts:
                  - {name: feeds, mountPath: /feeds}
            volumes:
              - name: feeds
                persistentVolumeClaim: {claimName: tcdetect-feeds}
