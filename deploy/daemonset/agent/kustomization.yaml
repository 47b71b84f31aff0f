# An agent that can only watch and report. Each module's component adds what it needs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [namespace.yaml, spillwaynode-crd.yaml, rbac.yaml, policies.yaml, daemonset.yaml]
