#!/usr/bin/env bash
# A real Kubernetes cluster in private namespaces, with no network and no registry.
# Needs root, on cgroup v1 or v2. README.md explains the odd settings.
#
#   lab.sh fetch                       unpack Kubernetes, containerd, etcd and so on into $LAB_TOOLS
#   lab.sh up                          start node1 (control plane and kubelet) from nothing
#   lab.sh add-node                    start one more kubelet node
#   lab.sh guest VERB...               guest-node.sh, for an emulated node with cgroup v2 and systemd
#   lab.sh exec CMD...                 run CMD inside node $LAB_NODE, with kubectl set up
#   lab.sh image NAME DIR ENTRY...     make image NAME from root directory DIR and import it
#   lab.sh import TAR                  import an OCI or docker archive on every node
#   lab.sh restart-kubelet             apply the current kubelet settings to node $LAB_NODE
#   lab.sh crash DAEMON [SECONDS]      SIGKILL a daemon of node $LAB_NODE, and start it that much later
#   lab.sh pack                        only write the built-in images to $LAB_STATE/images
#   lab.sh check                       say why the lab cannot run here, if it cannot
#   lab.sh down                        stop everything; remove the cgroups and the state
#
# Built-in images: lab.local/busybox:1 (with table.c), lab.local/hog:1 (hog.c), lab.local/web:1 (web.c),
# lab.local/pause:1.
# Settings are the LAB_* environment variables at the top of this file.
set -euo pipefail

# $LAB_STATE holds all state; it must not be under /run, /var/lib or /var/log.
: "${LAB_STATE:=${TMPDIR:-/tmp}/k8s-lab}"
: "${LAB_TOOLS:=${XDG_CACHE_HOME:-$HOME/.cache}/k8s-lab}"  # made by "fetch"
: "${LAB_BIN:=$LAB_TOOLS/kubernetes/bin}"                  # Kubernetes binaries and grpcurl
: "${LAB_KUBERNETES:=1.34}"           # the series that "fetch" takes from conda-forge
: "${LAB_ETCD:=etcd}"                 # looked up in $LAB_TOOLS, then $LAB_BIN, then PATH
: "${LAB_NODE:=1}"
: "${LAB_PODS_MIB:=2048}"             # limit of each node's kubepods cgroup
: "${LAB_SYSTEM_MIB:=2048}"           # what a node may use on top of that
: "${LAB_EVICTION_HARD:=300Mi}"       # evictionHard memory.available
: "${LAB_MEMCG_NOTIFY:=false}"        # kernelMemcgNotification
: "${LAB_KUBELET_EXTRA:=}"            # more top-level KubeletConfiguration YAML
: "${LAB_CONTROLLER_EXTRA:=}"         # more kube-controller-manager flags
: "${LAB_APISERVER_EXTRA:=}"          # more kube-apiserver flags
: "${LAB_PATIENCE:=1}"                # multiplies every timeout and pause, for an emulated host
LAB_STATE=$(realpath -m "$LAB_STATE")
LAB_BIN=$(realpath -m "$LAB_BIN")
LAB_TOOLS=$(realpath -m "$LAB_TOOLS")
export "${!LAB_@}"

SELF=$(realpath "${BASH_SOURCE[0]}")
HERE=$(dirname "$SELF")
readonly SELF HERE PKI=$LAB_STATE/pki NET=10.200.0 API=https://10.200.0.1:6443

export PATH=$LAB_STATE/bin:$LAB_TOOLS/usr/bin:$LAB_TOOLS/usr/sbin:$LAB_BIN:$PATH:/usr/sbin:/sbin
CNI_DIR=/usr/lib/cni
if [[ -d $LAB_TOOLS$CNI_DIR ]]; then
  CNI_DIR=$LAB_TOOLS$CNI_DIR
  LIB_DIR=$LAB_TOOLS/usr/lib/$(uname -m)-linux-gnu
  export LD_LIBRARY_PATH=$LIB_DIR XTABLES_LIBDIR=$LIB_DIR/xtables
fi

log() { echo "lab: $*" >&2; }
die() { log "$*"; exit 1; }

# wait_for SECONDS WHAT CMD...
wait_for() {
  local deadline=$((SECONDS + $1 * LAB_PATIENCE)) what=$2
  shift 2
  until "$@" &>/dev/null; do
    ((SECONDS < deadline)) || die "timed out waiting for $what; see $LAB_STATE/node*/log"
    sleep "$((2 * LAB_PATIENCE))e-1"
  done
}

# shellcheck source=test/lab/lib/debian.sh
source "$HERE/lib/debian.sh"
# shellcheck source=test/lab/lib/cgroups.sh
source "$HERE/lib/cgroups.sh"
# shellcheck source=test/lab/lib/namespaces.sh
source "$HERE/lib/namespaces.sh"
# shellcheck source=test/lab/lib/pki.sh
source "$HERE/lib/pki.sh"
# shellcheck source=test/lab/lib/images.sh
source "$HERE/lib/images.sh"
# shellcheck source=test/lab/lib/node.sh
source "$HERE/lib/node.sh"

fetch_debian_tools() {
  local deb work=$LAB_TOOLS/debs apt=(apt-get -qq -o APT::Sandbox::User="$(id -un)")
  mkdir -p "$work/lists/partial"
  cd "$work"
  "${apt[@]}" download containerd runc containernetworking-plugins busybox-static iptables \
    libip4tc2 libip6tc2 libxtables12 libnftnl11 libnfnetlink0 libnetfilter-conntrack3 \
    prometheus # for promtool

  # Streaming lists need etcd 3.4.31 or 3.5.13. Debian 13's runs on Debian 12.
  debian_sources trixie >sources.list
  apt+=(-o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts=-
    -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work" -o Acquire::Languages=none)
  "${apt[@]}" update
  "${apt[@]}" download etcd-server

  for deb in *.deb; do dpkg -x "$deb" "$LAB_TOOLS"; done
  if [[ -f $LAB_TOOLS/bin/busybox ]]; then mv "$LAB_TOOLS/bin/busybox" "$LAB_TOOLS/usr/bin/"; fi
  cd "$LAB_TOOLS"
  rm -r "$work"
  touch "$LAB_TOOLS/fetched"
}

# The only verb that uses the network. It installs nothing and starts nothing.
cmd_fetch() {
  mkdir -p "$LAB_TOOLS"
  exec 9>"$LAB_TOOLS/lock"
  flock 9
  # First, because the unit tests need promtool even where there is no micromamba.
  [[ -f $LAB_TOOLS/fetched ]] || fetch_debian_tools
  if [[ ! -x $LAB_BIN/kubelet ]]; then
    command -v micromamba >/dev/null ||
      die "Kubernetes comes from conda-forge: install micromamba (see mamba.readthedocs.io), or set LAB_BIN"
    micromamba create -y -q -p "${LAB_BIN%/bin}" -c conda-forge \
      "kubernetes-server=$LAB_KUBERNETES" "kubernetes-client=$LAB_KUBERNETES" grpcurl
  fi
}

cmd_check() {
  local tool
  ((EUID == 0)) || die "needs root"
  unshare --cgroup --mount --net --pid --fork true 2>/dev/null || die "needs the right to make namespaces"
  check_cgroups
  for tool in "$LAB_ETCD" kube-{apiserver,controller-manager,scheduler,proxy} kubelet kubectl \
    containerd ctr runc "$CNI_DIR/bridge" xtables-nft-multi busybox cc curl ip jq openssl; do
    command -v "$tool" >/dev/null || die "missing $tool (run $HERE/setup.sh)"
  done
}

cmd_up() {
  local tool
  cmd_check
  [[ ! -e $LAB_STATE ]] || die "$LAB_STATE exists; run down first"

  mkdir -p "$LAB_STATE/bin"
  touch "$LAB_STATE/.k8s-lab"
  for tool in ip{,6}tables{,-save,-restore}; do
    ln -s "$(command -v xtables-nft-multi)" "$LAB_STATE/bin/$tool"
  done
  make_pki
  make_builtin_images
  start_node 1
  wait_for 60 "the default service account" in_node 1 kubectl get serviceaccount default
  wait_for 60 "the kubernetes Service" \
    in_node 1 curl -sf -m "$LAB_PATIENCE" --cacert "$PKI/ca.crt" https://10.96.0.1/readyz
  log "up in $SECONDS s"
}

cmd_pack() { make_builtin_images; }

cmd_add-node() {
  local n
  node_pid 1 >/dev/null || die "node1 is not up"
  n=$(($(nodes | tail -1) + 1))
  start_node "$n"
  log "node$n up in $SECONDS s"
}

cmd_guest() { exec "$HERE/guest-node.sh" "$@"; }

cmd_exec() {
  (($#)) || die "usage: exec CMD..."
  enter "$LAB_NODE" "$@"
}

cmd_import() {
  local n
  (($# == 1)) || die "usage: import TAR"
  node_pid 1 >/dev/null || die "node1 is not up"
  for n in $(nodes); do import_image "$n" "$1"; done
  [[ $(dirname "$1") -ef $LAB_STATE/images ]] || cp "$1" "$LAB_STATE/images/$(basename "$1" .tar).tar"
}

cmd_image() {
  [[ $# -ge 3 && -d $2 ]] || die "usage: image NAME DIR ENTRYPOINT..."
  node_pid 1 >/dev/null || die "node1 is not up"
  cmd_import "$(pack_image "$@")"
}

cmd_restart-kubelet() {
  stop_daemon "$LAB_NODE" kubelet TERM
  start_kubelet "$LAB_NODE"
}

cmd_crash() {
  local command record=$LAB_STATE/node$LAB_NODE/${1:-}.command
  [[ -f $record ]] || die "usage: crash DAEMON [SECONDS], for a daemon that node$LAB_NODE runs"
  mapfile -d '' command <"$record"
  stop_daemon "$LAB_NODE" "$1" KILL
  sleep "${2:-0}"
  daemon "$LAB_NODE" "${command[@]}"
}

cmd_down() {
  local n pid dir
  [[ -e $LAB_STATE ]] || return 0
  [[ -f $LAB_STATE/.k8s-lab ]] || die "$LAB_STATE is not a lab's state directory"
  for n in $(nodes); do
    if pid=$(node_pid "$n"); then kill -KILL "$pid"; fi
  done
  for n in $(nodes); do
    [[ -f $LAB_STATE/node$n/cgroups ]] || continue
    while read -r dir; do
      wait_for 30 "$dir to empty" remove_cgroup "$dir"
    done <"$LAB_STATE/node$n/cgroups"
  done
  rm -rf --one-file-system "$LAB_STATE"
  log "down"
}

if ! declare -F "cmd_${1:-}" >/dev/null; then
  sed -n '2,/^set /s/^# \?//p' "$SELF" >&2
  exit 2
fi
"cmd_$1" "${@:2}"
