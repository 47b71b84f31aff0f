apiVersion: apps/v1
kind: Deployment
metadata: {name: spillway-cluster, namespace: spillway-system}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: cluster}
  template:
    metadata:
      labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: cluster}
    spec:
      serviceAccountName: spillway-cluster
      priorityClassName: system-cluster-critical
      nodeSelector: {kubernetes.io/os: linux}
      enableServiceLinks: false
      # Long enough to finish the longest hold, and the writes after it.
      terminationGracePeriodSeconds: 45
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          # Counting the old replicas could leave both new ones on one node.
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: cluster}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: cluster
          image: spillway
          imagePullPolicy: IfNotPresent
          args: [cluster, --config, /etc/spillway/config/config.yaml]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            # Not in an emptyDir, which would make `kubectl drain` refuse this pod.
            - {name: SPILLWAY_ADMIN_SOCKET, value: /dev/shm/admin.sock}
          ports:
            - {name: webhook, containerPort: 9443}
            - {name: metrics, containerPort: 9753}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 10
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/spillway/config, readOnly: true}
      volumes:
        - name: config
          configMap: {name: spillway}
---
# Draining nodes takes one replica at a time, so the other is there to drain their pods.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: spillway-cluster, namespace: spillway-system}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: cluster}
