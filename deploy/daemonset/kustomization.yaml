apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - namespace.yaml
  - spillwaynode-crd.yaml
  - agent/rbac.yaml
  - agent/policies.yaml
  - agent/daemonset.yaml
  - cluster/rbac.yaml
  - cluster/deployment.yaml
  - cluster/webhooks.yaml

components:
  - ipgc
  - rollingset

# `make image` gives its archive this name. Point it at your registry.
images:
  - name: spillway
    newName: localhost/spillway
    newTag: 0.1.0

# The name has no hash, because both processes reload the file while they run.
configMapGenerator:
  - name: spillway
    namespace: spillway-system
    files: [config.yaml]
    options: {disableNameSuffixHash: true}

labels:
  - pairs: {app.kubernetes.io/name: spillway}
