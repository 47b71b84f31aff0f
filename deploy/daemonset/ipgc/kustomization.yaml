# What IP collection needs. None of it is used until the config names a network or a pool.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

components: [../runtime]
resources: [rbac.yaml]
patches: [{path: agent-mounts.yaml}]
