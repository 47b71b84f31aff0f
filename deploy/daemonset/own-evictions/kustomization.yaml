# Confines an agent's Evictions to its own node's pods. docs/security.md gives the cost.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources: [policies.yaml]
