# Copy this to kustomization.yaml, beside a copy of this folder named base.
resources: [base]
namespace: fleet
images:
  - {name: localhost/postern, newName: registry.example.com/postern, newTag: "1"}
configMapGenerator:
  # One file for each task, numbered from 0.
  - {name: postern-tasks, behavior: replace, files: [task-0, task-1, task-2]}
  # The base's policy allows Anthropic's API, and gives the job a placeholder for the key.
  # - {name: postern-policy, behavior: replace, files: [policy.toml]}
patches:
  - target: {kind: Job}
    # The number of tasks, and the box's command. The variable REPOSITORY can likewise be set to
    # any URL that git clones without a login.
    patch: |
      - {op: replace, path: /spec/completions, value: 3}
      - {op: replace, path: /spec/template/spec/containers/0/args, value: [claude, -p]}
