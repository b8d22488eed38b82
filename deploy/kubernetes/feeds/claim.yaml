apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: tcdetect-feeds
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 20Gi}
