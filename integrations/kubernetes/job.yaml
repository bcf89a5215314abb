apiVersion: batch/v1
kind: Job
metadata:
  name: postern
spec:
  completionMode: Indexed
  completions: 2 # one for each task
  parallelism: 4
  backoffLimitPerIndex: 0 # a task that fails is not run again, and stops no other
  podReplacementPolicy: Failed # an evicted task counts as failed only once its pod has ended
  template:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 120 # for an evicted pod to write its patch and bundle
      automountServiceAccountToken: false
      enableServiceLinks: false
      hostUsers: false # Kubernetes demands it for procMount: Unmasked
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
      containers:
        - name: box
          image: localhost/postern
          imagePullPolicy: IfNotPresent
          args: [sh] # the box's command, which reads its task from standard input
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: REPOSITORY # what git clones
              value: /fleet/volume/repository.bundle
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            # The runtime's defaults forbid the namespaces and mounts of which the wall is made.
            procMount: Unmasked
            appArmorProfile: {type: Unconfined}
            seccompProfile: {type: Unconfined}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 4Gi}
          volumeMounts: # none below /etc or /usr, which a box shows to its job
            - {name: home, mountPath: /home/postern}
            - {name: tmp, mountPath: /tmp}
            - {name: policy, mountPath: /fleet/policy}
            - {name: tasks, mountPath: /fleet/tasks}
            - {name: model, mountPath: /fleet/model}
            - {name: signer, mountPath: /fleet/signer}
            - {name: volume, mountPath: /fleet/volume}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: policy, configMap: {name: postern-policy}}
        - {name: tasks, configMap: {name: postern-tasks}}
        - {name: model, secret: {secretName: postern-model}}
        - {name: signer, secret: {secretName: postern-signer}}
        - {name: volume, persistentVolumeClaim: {claimName: postern}}
