# A fleet of boxes. docs/using/fleet.md tells how to build on it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - job.yaml
  - volume.yaml
configMapGenerator:
  - name: postern-policy
    files: [policy.toml]
  - name: postern-tasks
    files: [task-0, task-1]
