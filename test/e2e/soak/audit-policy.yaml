# Every write by Spillway, for audit.cc. Events and Secrets are left without their bodies.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: None
    verbs: [get, list, watch]
  - level: Metadata
    userGroups: ["system:serviceaccounts:spillway-system"]
    resources: [{resources: [events, secrets]}]
  - level: Request
    userGroups: ["system:serviceaccounts:spillway-system"]
