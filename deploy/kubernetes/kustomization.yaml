# docs/operations.md says what to change here, and which secrets to create.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: anteroom
resources:
  - daemon.yaml
  - workers.yaml
  - ingress.yaml
configMapGenerator:
  - name: anteroom-settings
    files: [config.toml]
images:
  - name: anteroom
    newName: registry.example.com/anteroom
    newTag: 0.1.0
