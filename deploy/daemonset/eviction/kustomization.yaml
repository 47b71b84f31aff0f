# What memory eviction and its plugins need.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources: [rbac.yaml]
patches: [{path: agent.yaml}]
