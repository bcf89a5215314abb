apiVersion: v1
kind: PersistentVolume
metadata:
  name: one
spec:
  accessModes: [ReadWriteMany]
  capacity: {storage: 1Gi}
  hostPath: {path: /home/alice/volume}
