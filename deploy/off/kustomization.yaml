# The step before removal. Spillway starts nothing new, finishes its drains, lifts its taints, opens
# its gates and takes its finalizers off.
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

# Restarts both halves, so that a finished rollout means that this config is in force.
patches:
  - target: {kind: DaemonSet|Deployment}
    patch: |
      - {op: add, path: /spec/template/metadata/annotations, value: {spillway.dev/state: "off"}}
