apiVersion: apps/v1
kind: Deployment
metadata:
  name: tcdetect
spec:
  # A pod gives up its GPU before the new one asks for it, so that no spare one is needed.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    spec:
      # Kubernetes would otherwise set TCDETECT_PORT to the Service's URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # The pause before SIGTERM, the deadline, and time to send the last answers.
      terminationGracePeriodSeconds: 330
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: tcdetect
          image: tcdetect:cuda
          env:
            - name: TCDETECT_API_KEY
              valueFrom:
                secretKeyRef: {name: tcdetect, key: api-key}
            - {name: TCDETECT_WORKERS, value: "3"}
          ports:
            - {name: http, containerPort: 8000}
          resources:
            requests: {cpu: "4", memory: 6Gi, ephemeral-storage: 10Gi, nvidia.com/gpu: 1}
            # Every worker at its own limit, and the service.
            limits: {memory: 16Gi, nvidia.com/gpu: 1}
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 3
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          lifecycle:
            # Traffic arrives until the pod's removal has reached every proxy.
            preStop:
              exec:
                command: [sleep, "10"]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: uploads, mountPath: /tmp}
      volumes:
        - name: uploads
          emptyDir: {sizeLimit: 20Gi}
