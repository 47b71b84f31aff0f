# Every webhook fails open: with Spillway down, pods are still created, deleted and evicted.
apiVersion: v1
kind: Service
metadata: {name: spillway-webhook, namespace: spillway-system}
spec:
  selector: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: cluster}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
---
# The replicas label themselves with these slots. Each pod webhook is listed once for each, so that
# a replica that has just died cannot let a pod go undrained. Keep each pair alike.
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
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: spillway}
webhooks:
  - name: gates.spillway.dev
    clientConfig:
      service: {name: spillway-webhook-a, namespace: spillway-system, path: /pods/create}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    namespaceSelector:
      matchLabels: {spillway.dev/traffic: enabled}
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: None
    reinvocationPolicy: IfNeeded
    timeoutSeconds: 5
  - name: second.gates.spillway.dev
    clientConfig:
      service: {name: spillway-webhook-b, namespace: spillway-system, path: /pods/create}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    namespaceSelector:
      matchLabels: {spillway.dev/traffic: enabled}
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: None
    reinvocationPolicy: IfNeeded
    timeoutSeconds: 5
  - name: eviction.spillway.dev
    clientConfig:
      service: {name: spillway-webhook-a, namespace: spillway-system}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
    namespaceSelector:
      matchLabels: {spillway.dev/traffic: enabled}
    # The API server decides this itself, so a hung replica cannot slow a hard eviction.
    matchConditions:
      - name: not-a-hard-eviction
        expression: >-
          request.userInfo.username != 'system:serviceaccount:spillway-system:spillway-agent' ||
          object.metadata.?annotations[?'spillway.dev/drain'].hasValue()
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 30
  - name: second.eviction.spillway.dev
    clientConfig:
      service: {name: spillway-webhook-b, namespace: spillway-system}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
    namespaceSelector:
      matchLabels: {spillway.dev/traffic: enabled}
    matchConditions:
      - name: not-a-hard-eviction
        expression: >-
          request.userInfo.username != 'system:serviceaccount:spillway-system:spillway-agent' ||
          object.metadata.?annotations[?'spillway.dev/drain'].hasValue()
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 30
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: spillway}
webhooks:
  - name: delete.spillway.dev
    clientConfig:
      service: {name: spillway-webhook-a, namespace: spillway-system}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [pods]}
    namespaceSelector:
      matchLabels: {spillway.dev/traffic: enabled}
    matchConditions:
      - name: not-the-agent
        expression: request.userInfo.username != 'system:serviceaccount:spillway-system:spillway-agent'
      - name: not-terminating
        expression: "!has(oldObject.metadata.deletionTimestamp)"
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 30
  - name: second.delete.spillway.dev
    clientConfig:
      service: {name: spillway-webhook-b, namespace: spillway-system}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [pods]}
    namespaceSelector:
      matchLabels: {spillway.dev/traffic: enabled}
    matchConditions:
      - name: not-the-agent
        expression: request.userInfo.username != 'system:serviceaccount:spillway-system:spillway-agent'
      - name: not-terminating
        expression: "!has(oldObject.metadata.deletionTimestamp)"
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 30
