apiVersion: apps/v1
kind: DaemonSet
metadata: {name: spillway-agent, namespace: spillway-system}
spec:
  template:
    spec:
      containers:
        - name: agent
          volumeMounts:
            # The directory, because the runtime makes a new socket when it restarts. Without
            # propagation the agent would keep other containers' file systems mounted.
            - {name: runtime, mountPath: /run/containerd, readOnly: true, mountPropagation: HostToContainer}
      volumes:
        - name: runtime
          hostPath: {path: /run/containerd, type: DirectoryOrCreate}
