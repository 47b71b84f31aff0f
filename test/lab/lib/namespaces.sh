# shellcheck shell=bash
# A node's namespaces: making them and entering them. Sourced by lab.sh.

nodes() { find "$LAB_STATE" -maxdepth 1 -name 'node[0-9]*' -printf '%f\n' | sed 's/node//' | sort -n; }

# Prints the PID of node N's init, provided it is still in the node's cgroup (PIDs get reused).
node_pid() {
  local dir=$LAB_STATE/node$1 pid
  [[ -s $dir/pid ]] && pid=$(<"$dir/pid") &&
    grep -qsx "$pid" "$(head -1 "$dir/cgroups")"/{.,system}/cgroup.procs && echo "$pid"
}

# enter N CMD...: replaces the calling shell. in_node does the same in a subshell.
enter() {
  local pid
  pid=$(node_pid "$1") || die "node$1 is not up"
  join_cgroups "$1"
  shift
  unset http_proxy https_proxy HTTP_PROXY HTTPS_PROXY
  export KUBECONFIG=$PKI/admin.conf KUBECACHEDIR=$LAB_STATE/kubectl-cache CONTAINERD_NAMESPACE=k8s.io
  exec nsenter --target "$pid" --mount --uts --ipc --net --pid --cgroup --wdns="$PWD" -- "$@"
}
in_node() { (enter "$@"); }

bind_read_only() { mount --bind "$1" "$1" && mount -o remount,bind,ro "$1"; }

setup_mounts() {
  local dir=$1 hierarchies path setting
  hierarchies=$(findmnt -rn -t cgroup,cgroup2 -o TARGET,FSTYPE,FS-OPTIONS)

  # Fresh mounts show this network namespace, and this node's cgroup as the root.
  umount -R /sys
  mount -t sysfs -o ro sysfs /sys
  mount_cgroups "$hierarchies"

  # Only the sysctls of this network namespace stay writable.
  bind_read_only /proc/sys
  mount --bind /proc/sys/net /proc/sys/net
  mount -o remount,bind,rw /proc/sys/net
  # kubelet exits unless these have the values it wants, so show it plain files instead.
  mkdir "$dir/sysctl"
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    path=${setting%=*}
    echo "${setting#*=}" >"$dir/sysctl/${path##*/}"
    mount --bind "$dir/sysctl/${path##*/}" "/proc/sys/$path"
  done

  mkdir -p "$dir/var-lib" "$dir/var-log"
  cp -a /etc "$dir/etc"  # so that hostPath volumes make no folder in the host's
  mount --bind "$dir/etc" /etc
  mount --bind "$dir/var-lib" /var/lib
  mount --bind "$dir/var-log" /var/log
  mount -t tmpfs -o mode=755 tmpfs /run
  mount --make-rshared /  # new peer groups: unshare has already cut us off from the host
}

# The cgroup that it is in when it unshares becomes the root of the node's tree.
cmd__unshare() {
  make_node_cgroups "$1"
  exec setsid --fork unshare --cgroup --mount --uts --ipc --net --pid --fork --kill-child \
    --propagation private "$SELF" _init "$1"
}

# PID 1 of a node. When it dies the kernel kills the rest and drops every mount and link.
cmd__init() {
  local dir=$LAB_STATE/node$1 host_pid
  read -r host_pid _ </proc/self/stat  # /proc is still the host's
  mount -t proc proc /proc
  setup_mounts "$dir"
  hostname "node$1"
  ip link set lo up
  echo 1 >/proc/sys/net/ipv4/ip_forward
  echo "$host_pid" >"$dir/pid"
  while :; do sleep infinity & wait || true; done  # reaps orphans
}

# daemon N CMD...: starts CMD in the background on node N.
daemon() {
  local n=$1 dir=$LAB_STATE/node$1 name=${2##*/}
  shift
  printf '%s\0' "$@" >"$dir/$name.command"
  # shellcheck disable=SC2016
  in_node "$n" setsid --fork sh -c 'echo $$ >"$0"; cd /; exec "$@"' "/run/$name.pid" "$@" \
    </dev/null >>"$dir/log/$name.log" 2>&1
}

# stop_daemon N NAME SIGNAL: returns once it has gone.
stop_daemon() {
  # shellcheck disable=SC2016
  in_node "$1" sh -c \
    'pid=$(cat "/run/$0.pid"); kill -s "$1" "$pid"; while [ -d "/proc/$pid" ]; do sleep 0.1; done' "$2" "$3"
}
