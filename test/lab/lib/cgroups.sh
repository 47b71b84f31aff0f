# shellcheck shell=bash
# A node's cgroups, on a v1 or a v2 host. Sourced by lab.sh.

cgroup_v2() { [[ -f /sys/fs/cgroup/cgroup.controllers ]]; }
has_systemd() { [[ -d /run/systemd/system ]] && command -v systemd-run >/dev/null; }
node_cgroup_name() { echo "k8s-lab-$(cksum <<<"$LAB_STATE" | cut -d' ' -f1)-node$1"; }

# Prints the directory of the caller's own cgroup in each hierarchy.
own_cgroups() {
  local controllers path dir
  while IFS=: read -r _ controllers path; do
    controllers=${controllers#name=}
    dir=/sys/fs/cgroup/${controllers:-unified}
    if cgroup_v2 && [[ -z $controllers ]]; then dir=/sys/fs/cgroup; fi
    if [[ -d $dir$path ]]; then echo "$dir${path%/}"; fi
  done </proc/self/cgroup
}

# Prints where a node's cgroup goes in each hierarchy. A v2 cgroup that holds processes cannot hand
# controllers down, so unless systemd gives us one of our own, it is the nearest above that does.
parent_cgroups() {
  local dir
  if ! cgroup_v2 || has_systemd; then
    own_cgroups
    return
  fi
  dir=$(own_cgroups)
  until grep -qsE '\<cpu\>.*\<memory\>.*\<pids\>' "$dir/cgroup.subtree_control"; do
    [[ $dir == /sys/fs/cgroup/* ]] || return 1
    dir=${dir%/*}
  done
  echo "$dir"
}

check_cgroups() {
  if cgroup_v2; then
    grep -qw memory /sys/fs/cgroup/cgroup.controllers || die "needs the memory controller"
    parent_cgroups >/dev/null ||
      die "needs systemd, or cpu, memory and pids in cgroup.subtree_control of a cgroup above this one"
  else
    [[ -f /sys/fs/cgroup/memory/memory.limit_in_bytes ]] || die "needs the memory controller"
  fi
}

# delegated N CMD...: runs CMD where it may make node N's cgroups.
delegated() {
  if cgroup_v2 && has_systemd; then
    # By default systemd would stop the whole scope when the kernel kills one pod.
    systemd-run --quiet --collect --scope --unit "$(node_cgroup_name "$1")" \
      -p Delegate=yes -p TasksMax=infinity -p OOMPolicy=continue "${@:2}"
  else
    "${@:2}"
  fi
}

make_cgroup() {
  mkdir "$1"
  if ! cgroup_v2 && [[ -f $1/cpuset.cpus ]]; then  # a new v1 cpuset is empty and accepts no process
    cat "$1/../cpuset.cpus" >"$1/cpuset.cpus"
    cat "$1/../cpuset.mems" >"$1/cpuset.mems"
  fi
}

# Gives the children of a v2 cgroup all its controllers.
hand_down() { sed -E 's/[a-z_]+/+&/g' "$1/cgroup.controllers" >"$1/cgroup.subtree_control"; }

# make_node_cgroups N: one in each hierarchy, limited, and recorded for "down". The caller joins them.
make_node_cgroups() {
  local parent dir limit=$(((LAB_PODS_MIB + LAB_SYSTEM_MIB) << 20))
  for parent in $(parent_cgroups); do
    dir=$parent/$(node_cgroup_name "$1")
    make_cgroup "$dir"
    echo "$dir" >>"$LAB_STATE/node$1/cgroups"
    make_cgroup "$dir/system"
    echo "$BASHPID" >"$dir/cgroup.procs"
    if cgroup_v2; then
      if has_systemd; then hand_down "$parent"; fi
      echo "$limit" >"$dir/memory.max"
      if [[ -f $dir/memory.swap.max ]]; then echo 0 >"$dir/memory.swap.max"; fi
    elif [[ -f $dir/memory.limit_in_bytes ]]; then
      echo "$limit" >"$dir/memory.limit_in_bytes"
    fi
  done
}

# vacate_node_cgroups N: moves the node's first processes from the root of its tree to /system.
vacate_node_cgroups() {
  local dir pid
  while read -r dir; do
    # Init may be starting a child, or have just lost one.
    while read -r pid <"$dir/cgroup.procs"; do
      echo "$pid" 2>/dev/null >"$dir/system/cgroup.procs" || [[ ! -d /proc/$pid ]] ||
        die "cannot move process $pid to $dir/system"
    done
    if cgroup_v2; then hand_down "$dir"; fi
  done <"$LAB_STATE/node$1/cgroups"
}

# join_cgroups N: moves the calling (sub)shell only.
join_cgroups() {
  local dir
  while read -r dir; do echo "$BASHPID" >"$dir/system/cgroup.procs"; done <"$LAB_STATE/node$1/cgroups"
}

# mount_cgroups HIERARCHIES: mounts them as findmnt listed them on the host.
mount_cgroups() {
  local target type options alias
  if grep -q '^/sys/fs/cgroup cgroup2 ' <<<"$1"; then
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    return
  fi
  mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
  while read -r target type options; do
    mkdir "$target"
    mount -t "$type" -o "$options" "$type" "$target"
    for alias in $(basename "$target" | grep , | tr , ' '); do ln -s "$target" "/sys/fs/cgroup/$alias"; done
  done <<<"$1"
}

remove_cgroup() { [[ ! -d $1 ]] || find "$1" -depth -type d -exec rmdir {} +; }
