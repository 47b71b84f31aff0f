apiVersion: v1
kind: Service
metadata: {name: spillway-webhook, namespace: spillway-system}
spec:
  selector: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: cluster}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
---
# The replicas label themselves with these slots, so that a webhook can be sent to each.
apiVersion: v1
kind: Service
metadata: {name: spillway-webhook-a, namespace: spillway-system}
spec:
  selector: {app.kubernetes.io/name: spillway, spillway.dev/slot: a}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
---
apiVersion: v1
kind: Service
metadata: {name: spillway-webhook-b, namespace: spillway-system}
spec:
  selector: {app.kubernetes.io/name: spillway, spillway.dev/slot: b}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
---
# The leader fills this, and each caBundle below. It also gives each webhook that has no path a
# secret one, so that a pod cannot start a drain by forging a review.
apiVersion: v1
kind: Secret
metadata: {name: spillway-webhook-tls, namespace: spillway-system}
---
# The modules' components add more webhooks.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: spillway}
webhooks:
  # A pod that tolerates one of our taints gets a toleration of its status taint too. The API server
  # sends no other pod here. Add yours if you set eviction.taintPrefix to another.
  - name: tolerations.spillway.dev
    clientConfig:
      service: {name: spillway-webhook, namespace: spillway-system, path: /pods/tolerations}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    matchConditions:
      - name: tolerates-our-taint
        expression: >-
          object.spec.?tolerations.orValue([]).exists(toleration,
          toleration.?key.orValue('').split('/')[0] in ['spillway.dev', 'node.katalyst.kubewharf.io'])
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 2
  # The replicas prove that the API server reaches each Service, by dry runs that only these match.
  - name: check.spillway.dev
    clientConfig:
      service: {name: spillway-webhook, namespace: spillway-system, path: /check}
    rules:
      - {apiGroups: [coordination.k8s.io], apiVersions: [v1], operations: [CREATE], resources: [leases]}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: spillway-system}
    objectSelector:
      matchLabels: {spillway.dev/webhook-check: spillway-webhook}
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 2
  - name: a.check.spillway.dev
    clientConfig:
      service: {name: spillway-webhook-a, namespace: spillway-system, path: /check}
    rules:
      - {apiGroups: [coordination.k8s.io], apiVersions: [v1], operations: [CREATE], resources: [leases]}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: spillway-system}
    objectSelector:
      matchLabels: {spillway.dev/webhook-check: spillway-webhook-a}
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 2
  - name: b.check.spillway.dev
    clientConfig:
      service: {name: spillway-webhook-b, namespace: spillway-system, path: /check}
    rules:
      - {apiGroups: [coordination.k8s.io], apiVersions: [v1], operations: [CREATE], resources: [leases]}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: spillway-system}
    objectSelector:
      matchLabels: {spillway.dev/webhook-check: spillway-webhook-b}
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 2
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: spillway}
