apiVersion: apps/v1
kind: DaemonSet
metadata: {name: spillway-agent, namespace: spillway-system}
spec:
  template:
    spec:
      # To signal a victim's processes.
      hostPID: true
      containers:
        - name: agent
          securityContext:
            capabilities: {add: [KILL, IPC_LOCK, SYS_NICE]}
            # The default profile forbids signalling other containers and writing to their cgroups.
            appArmorProfile: {type: Unconfined}
          volumeMounts:
            - {name: cgroup, mountPath: /sys/fs/cgroup, readOnly: false}
            - {name: katalyst-plugins, mountPath: /var/lib/katalyst/plugin-socks}
      volumes:
        - name: katalyst-plugins
          hostPath: {path: /var/lib/katalyst/plugin-socks, type: DirectoryOrCreate}
