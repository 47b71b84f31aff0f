apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: spillway-rollingset}
rules:
  - {apiGroups: [spillway.dev], resources: [rollingsets], verbs: [get, list, watch, patch]}
  - {apiGroups: [spillway.dev], resources: [rollingsets/status], verbs: [patch]}
  - {apiGroups: [spillway.dev], resources: [rollingsets/finalizers], verbs: [update]}
  - {apiGroups: [apps], resources: [controllerrevisions], verbs: [list, create, patch, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [create, patch, delete]}
  - {apiGroups: [""], resources: [pods/status, pods/resize], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: spillway-rollingset}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: spillway-rollingset}
subjects:
  - {kind: ServiceAccount, name: spillway-cluster, namespace: spillway-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: spillway-agent-rollingset}
rules:
  - {apiGroups: [""], resources: [pods, pods/status, pods/resize], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: spillway-agent-rollingset}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: spillway-agent-rollingset}
subjects:
  - {kind: ServiceAccount, name: spillway-agent, namespace: spillway-system}
---
# Whoever may edit or view a namespace's Deployments may do the same with its RollingSets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: spillway-rollingset-edit
  labels: {rbac.authorization.k8s.io/aggregate-to-edit: "true"}
rules:
  - apiGroups: [spillway.dev]
    resources: [rollingsets, rollingsets/scale]
    verbs: [create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: spillway-rollingset-view
  labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
rules:
  - apiGroups: [spillway.dev]
    resources: [rollingsets, rollingsets/scale, rollingsets/status]
    verbs: [get, list, watch]
