apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: postern
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 1Gi
