# The set that the manual's `spillway rollout` examples run against.
apiVersion: spillway.dev/v1alpha1
kind: RollingSet
metadata: {name: web, namespace: default}
spec:
  replicas: 1
  selector:
    matchLabels: {app: rolling-web}
  template:
    metadata:
      labels: {app: rolling-web}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - {name: web, image: "lab.local/web:1"}
