apiVersion: v1
kind: ServiceAccount
metadata: {name: spillway-agent, namespace: spillway-system}
---
# policies.yaml confines these writes to the agent's own node.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: spillway-agent}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, patch, delete]}
  - {apiGroups: [""], resources: [pods/status, pods/resize], verbs: [patch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [spillway.dev], resources: [spillwaynodes], verbs: [get, list, watch, create]}
  - {apiGroups: [spillway.dev], resources: [spillwaynodes/status], verbs: [patch]}
  - {apiGroups: [node.katalyst.kubewharf.io], resources: [customnoderesources], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: spillway-agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: spillway-agent}
subjects:
  - {kind: ServiceAccount, name: spillway-agent, namespace: spillway-system}
