apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: spillway-agent-eviction}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [pods/status, nodes], verbs: [patch]}
  - {apiGroups: [node.katalyst.kubewharf.io], resources: [customnoderesources], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: spillway-agent-eviction}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: spillway-agent-eviction}
subjects:
  - {kind: ServiceAccount, name: spillway-agent, namespace: spillway-system}
