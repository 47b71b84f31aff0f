# For a first install: Spillway reports what it would evict, and evicts nothing.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../daemonset

configMapGenerator:
  - name: spillway
    namespace: spillway-system
    behavior: replace
    files: [config.yaml]
    options: {disableNameSuffixHash: true}
