# Runs the plugin on every node. It needs no service account: the agent brings it the pods.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: soft-limit, namespace: spillway-system}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: soft-limit}
  template:
    metadata:
      labels: {app.kubernetes.io/name: soft-limit}
    spec:
      automountServiceAccountToken: false
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      containers:
        - name: plugin
          image: localhost/soft-limit:1
          imagePullPolicy: IfNotPresent
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          securityContext:
            runAsUser: 0  # The folder of sockets is root's.
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: plugins, mountPath: /var/lib/spillway/plugins}
            - {name: cgroup, mountPath: /sys/fs/cgroup, readOnly: true}
      volumes:
        - name: plugins
          hostPath: {path: /var/lib/spillway/plugins, type: DirectoryOrCreate}
        - name: cgroup
          hostPath: {path: /sys/fs/cgroup, type: Directory}
