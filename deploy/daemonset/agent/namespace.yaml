apiVersion: v1
kind: Namespace
metadata:
  name: spillway-system
  labels:
    # The agent needs the host's PIDs and cgroup tree.
    pod-security.kubernetes.io/enforce: privileged
