# The container runtime's socket, for the components of the modules that call it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches: [{path: agent.yaml}]
