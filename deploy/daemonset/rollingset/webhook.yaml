apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: spillway}
webhooks:
  - name: rollingsets.spillway.dev
    clientConfig:
      service: {name: spillway-webhook, namespace: spillway-system}
    rules:
      - {apiGroups: [spillway.dev], apiVersions: [v1alpha1], operations: [CREATE, UPDATE], resources: [rollingsets]}
    matchConditions:
      - name: spec-changes
        expression: oldObject == null || object.spec != oldObject.spec
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 10
