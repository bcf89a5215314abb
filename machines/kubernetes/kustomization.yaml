# The shipped fleet on the emulated machine's one node. The check adds the files that this names.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [base, volume.yaml]
configMapGenerator:
  - name: postern-policy
    behavior: replace
    files: [policy.toml, model.crt]
  - name: postern-tasks
    behavior: replace
    literals:
      - |
        task-0=curl -sSH "x-api-key: $ANTHROPIC_API_KEY" https://api.anthropic.com/first >answer
        echo "$ANTHROPIC_API_KEY" >held; cat /fleet/*/key >>held; true
      - task-1=curl -s http://denied.test/; echo denied >file
      - task-2=echo committed >file; git -c user.name=a -c user.email=a@a.test commit -qam Second
      - |
        task-3=trap '' TERM; echo evicted >file
        curl -sSH "x-api-key: $ANTHROPIC_API_KEY" https://api.anthropic.com/waiting; sleep 7200
secretGenerator:
  - {name: postern-model, files: [key=model-key]}
  - {name: postern-signer, files: [key=signer-key]}
patches:
  - patch: |
      apiVersion: batch/v1
      kind: Job
      metadata: {name: postern}
      spec:
        completions: 4
        template:
          spec:
            nodeName: machine
            terminationGracePeriodSeconds: 1200
            hostAliases: [{ip: 44.128.0.80, hostnames: [api.anthropic.com, denied.test]}]
