# The RollingSet resource, and what its module needs.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

components: [../runtime]
resources: [crd.yaml, rbac.yaml]
patches: [{path: agent.yaml}, {path: webhook.yaml}]
