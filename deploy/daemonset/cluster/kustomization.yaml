# The cluster component, with no webhook and no right to change a workload.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [rbac.yaml, deployment.yaml, webhooks.yaml]
