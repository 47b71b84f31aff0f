# An Eviction names no node, so the API server must look the pod up. A policy can do that only by
# taking each pod of the namespace as a parameter. The label spares other callers that work.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: spillway-agent-labels-evictions}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
  matchConditions:
    - name: agent
      expression: request.userInfo.username == 'system:serviceaccount:spillway-system:spillway-agent'
  validations:
    - expression: object.metadata.?labels[?'spillway.dev/own-node'].hasValue()
      reason: Forbidden
      message: an Eviction from Spillway's agent needs the label spillway.dev/own-node
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: spillway-agent-labels-evictions}
spec: {policyName: spillway-agent-labels-evictions, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: spillway-agent-own-evictions}
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: v1, kind: Pod}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
    objectSelector:
      matchExpressions: [{key: spillway.dev/own-node, operator: Exists}]
  matchConditions:
    - name: agent
      expression: request.userInfo.username == 'system:serviceaccount:spillway-system:spillway-agent'
  validations:
    - expression: >-
        params.metadata.name != request.name ||
        params.spec.?nodeName.orValue('') ==
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('no node')
      reason: Forbidden
      message: Spillway's agent may evict only its own node's pods
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: spillway-agent-own-evictions}
spec:
  policyName: spillway-agent-own-evictions
  validationActions: [Deny]
  # With no namespace named, the request's is searched.
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
