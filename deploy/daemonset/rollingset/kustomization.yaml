# The RollingSet resource. Leave this component out, and Spillway's other modules work as before.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources: [crd.yaml, rbac.yaml]
patches:
  - path: webhook.yaml
    target: {kind: ValidatingWebhookConfiguration, name: spillway}
