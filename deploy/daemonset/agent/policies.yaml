# RBAC cannot say "its own node". This does, from the node name in the agent's pod-bound token.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: spillway-agent-own-node}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE, DELETE]
        resources: [pods, pods/status, pods/resize, nodes]
      - apiGroups: [spillway.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [spillwaynodes, spillwaynodes/status]
  matchConditions:
    - name: agent
      expression: request.userInfo.username == 'system:serviceaccount:spillway-system:spillway-agent'
  variables:
    - name: own
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
    - name: target
      expression: >-
        request.resource.resource == 'pods' ? dyn(oldObject).spec.?nodeName.orValue('') : request.name
  validations:
    - expression: variables.own != ''
      reason: Forbidden
      message: the token names no node; Spillway's agent needs a pod-bound token (Kubernetes 1.30 or later)
    - expression: variables.target == variables.own
      reason: Forbidden
      message: Spillway's agent may write only to its own node and that node's pods
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: spillway-agent-own-node}
spec: {policyName: spillway-agent-own-node, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: spillway-agent-taints-only}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
  matchConditions:
    - name: agent
      expression: request.userInfo.username == 'system:serviceaccount:spillway-system:spillway-agent'
  variables:
    # Add yours if you set eviction.taintPrefix to another.
    - name: prefixes
      expression: "['spillway.dev', 'node.katalyst.kubewharf.io']"
    - name: foreign
      expression: >-
        [object, oldObject].map(node, node.spec.?taints.orValue([]).filter(
        taint, !(taint.key.split('/')[0] in variables.prefixes) &&
        !taint.key.startsWith('status-taint.cluster-autoscaler.kubernetes.io/spillway-')))
  validations:
    - expression: >-
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?annotations == oldObject.metadata.?annotations &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        object.spec.?unschedulable == oldObject.spec.?unschedulable &&
        object.spec.?podCIDRs == oldObject.spec.?podCIDRs &&
        object.spec.?providerID == oldObject.spec.?providerID &&
        object.spec.?configSource == oldObject.spec.?configSource
      reason: Forbidden
      message: Spillway's agent may change only a node's taints
    # Taking another's taint off would draw pods, and their Secrets, to the node.
    - expression: variables.foreign[0] == variables.foreign[1]
      reason: Forbidden
      message: Spillway's agent may change only taints under the prefixes that this policy lists
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: spillway-agent-taints-only}
spec: {policyName: spillway-agent-taints-only, validationActions: [Deny]}
---
# A label could put a pod behind any Service of its namespace. Even pods/status accepts labels.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: spillway-agent-pod-identity}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods, pods/status]}
  matchConditions:
    - name: agent
      expression: request.userInfo.username == 'system:serviceaccount:spillway-system:spillway-agent'
  variables:
    - name: rolling
      expression: >-
        oldObject.spec.?readinessGates.orValue([]).exists(
        gate, gate.conditionType == 'spillway.dev/in-place-ready')
    - name: was
      expression: oldObject.metadata.?labels.orValue({})
    - name: is
      expression: object.metadata.?labels.orValue({})
  validations:
    - expression: >-
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers
      reason: Forbidden
      message: Spillway's agent may not change a pod's owners or finalizers
    - expression: >-
        variables.rolling || [variables.was, variables.is].all(labels, labels.all(
        key, key == 'spillway.dev/wait' || variables.was[?key] == variables.is[?key]))
      reason: Forbidden
      message: Spillway's agent may change the labels of only a RollingSet's pod
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: spillway-agent-pod-identity}
spec: {policyName: spillway-agent-pod-identity, validationActions: [Deny]}
