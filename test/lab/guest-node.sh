#!/usr/bin/env bash
# Joins a QEMU guest to a running lab as the node "guest": Debian 13 with systemd as PID 1, cgroup v2,
# the systemd cgroup driver and containerd 2. Software emulation; needs root.
#
#   guest-node.sh fetch            build the guest's disk in $GUEST_CACHE (the only verb that uses the network)
#   guest-node.sh check            say why the guest cannot run here, if it cannot
#   guest-node.sh up [OPTION...]   boot, import the lab's images, and wait until the node takes pods
#       --mem MIB                  memory (1280)
#       --cpus N                   CPUs (1); README.md says what more may cost
#       --swap MIB                 a swap disk, /dev/vdb, and kubelet's LimitedSwap (none)
#       --kubelet YAML             more top-level KubeletConfiguration
#       --host-root                show this machine's root, read-only, at /host
#       --no-kubelet               only boot: no runtime, no kubelet, no Node
#   guest-node.sh exec CMD...      run CMD as root in the guest; no stdin, and stderr comes on stdout
#   guest-node.sh import TAR       import an image archive in the guest
#   guest-node.sh restart-kubelet [YAML]   with this in place of --kubelet
#   guest-node.sh down             power off and delete the Node ("lab.sh down" also ends the guest)
#
# $LAB_STATE/guest/share is /share in the guest. The kernel logs to $LAB_STATE/guest/console.log.
set -euo pipefail

: "${LAB_STATE:=${TMPDIR:-/tmp}/k8s-lab}"
: "${LAB_TOOLS:=${XDG_CACHE_HOME:-$HOME/.cache}/k8s-lab}"
: "${LAB_BIN:=$LAB_TOOLS/kubernetes/bin}"
: "${LAB_EVICTION_HARD:=100Mi}"    # evictionHard memory.available; this is kubelet's default
: "${GUEST_RUNTIME_SUITE:=forky}"  # containerd, runc and CNI: forky has containerd 2, trixie 1.7
: "${GUEST_CACHE:=$LAB_TOOLS/guest-$GUEST_RUNTIME_SUITE}"
: "${GUEST_TIMEOUT:=900}"          # seconds for each step of "up"
LAB_STATE=$(realpath -m "$LAB_STATE")
GUEST_CACHE=$(realpath -m "$GUEST_CACHE")
export LAB_STATE LAB_TOOLS LAB_BIN PATH=$PATH:/usr/sbin:/sbin

HERE=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
readonly HERE DIR=$LAB_STATE/guest PKI=$LAB_STATE/pki GATEWAY=10.200.0.1 API=https://10.200.0.1:6443
readonly ADDRESS=10.200.0.100 PODS=10.244.100.0/24 SHELL_PORT=2222

log() { echo "guest: $*" >&2; }
die() { log "$*"; exit 1; }
lab() { LAB_NODE=1 "$HERE/lab.sh" exec "$@"; }

# shellcheck source=test/lab/lib/debian.sh
source "$HERE/lib/debian.sh"
# shellcheck source=test/lab/lib/pki.sh
source "$HERE/lib/pki.sh"
# shellcheck source=test/lab/lib/guest-disk.sh
source "$HERE/lib/guest-disk.sh"

# wait_for WHAT CMD...
wait_for() {
  local deadline=$((SECONDS + GUEST_TIMEOUT)) what=$1
  shift
  until "$@" &>/dev/null; do
    [[ -f $DIR/pid ]] || die "QEMU has exited: $(tail -n 40 "$DIR/console.log")"
    ((SECONDS < deadline)) || die "timed out waiting for $what; try: exec journalctl -n 50"
    sleep 2
  done
  log "$what after $SECONDS s"
}

check_host() {
  ((EUID == 0)) || die "needs root"
  [[ $(uname -m) == x86_64 ]] || die "needs an x86-64 machine"
  [[ -x $LAB_BIN/kubelet ]] || die "no kubelet in $LAB_BIN (run $HERE/setup.sh)"
}

cmd_fetch() {
  check_host
  mkdir -p "$GUEST_CACHE"
  exec 9>"$GUEST_CACHE/lock"
  flock 9
  disk_is_current && return
  build_disk
  log "fetched in $SECONDS s"
}

cmd_check() {
  check_host
  command -v qemu-system-x86_64 >/dev/null || die "needs qemu-system-x86"
  [[ -c /dev/net/tun ]] || die "needs /dev/net/tun"
  disk_is_current || die "the disk in $GUEST_CACHE is missing or out of date (run $HERE/setup.sh)"
}

# write_kubelet_config MORE_YAML
write_kubelet_config() {
  {
    cat <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: /etc/kubernetes/ca.crt}}
tlsCertFile: /etc/kubernetes/guest.crt
tlsPrivateKeyFile: /etc/kubernetes/guest.key
cgroupDriver: systemd
resolvConf: ""
evictionHard: {memory.available: $LAB_EVICTION_HARD}
$1
YAML
    [[ ! -f $DIR/swap.img ]] || printf 'failSwapOn: false\nmemorySwap: {swapBehavior: LimitedSwap}\n'
  } >"$DIR/share/boot/kubelet.yaml"
}

# What the guest runs before its daemons start. It has no kube-proxy: the default route leads to
# node1's, which serves Services for it.
start_script() {
  cat <<SH
modprobe -a virtio_net overlay bridge veth
ip address add $ADDRESS/24 dev eth0
ip link set eth0 up
ip route add default via $GATEWAY
echo 1 >/proc/sys/net/ipv4/ip_forward
cp /share/boot/* /etc/kubernetes/
SH
}

node_takes_pods() {
  lab kubectl get node guest -o json | jq -e \
    '(.spec.taints | not) and any(.status.conditions[]; .type == "Ready" and .status == "True")'
}

cmd_up() {
  local mem=1280 cpus=1 swap=0 kubelet='' host_root=0 joins=1 archive args boot=$DIR/share/boot
  local cmdline='console=ttyS0 loglevel=5 panic=-1 mitigations=off tsc=reliable no_timer_check'
  cmdline+=' systemd.show_status=0 cryptomgr.notests'
  # An emulated CPU can freeze for a minute, while it clears a huge page that once held code.
  cmdline+=' transparent_hugepage=never'
  while (($#)); do
    case $1 in
      --host-root) host_root=1 && shift ;;
      --no-kubelet) joins=0 && shift ;;
      --mem | --cpus | --swap | --kubelet)
        printf -v "${1#--}" %s "${2-}"
        shift 2 || die "$1 needs a value"
        ;;
      *) die "unknown option $1 (try --help)" ;;
    esac
  done
  [[ $mem/$cpus/$swap =~ ^[1-9][0-9]*/[1-9][0-9]*/[0-9]+$ ]] || die "--mem, --cpus and --swap take numbers"
  cmd_check
  lab true
  [[ ! -e $DIR ]] || die "$DIR exists; run down first"

  new_user guest /O=system:nodes/CN=system:node:guest "IP:$ADDRESS,DNS:guest"
  install -D -t "$boot" "$PKI"/guest.{crt,key,conf} "$PKI/ca.crt"
  start_script >"$boot/start"
  ((joins)) || cmdline+=' systemd.mask=containerd.service'
  args=(
    -accel 'tcg,thread=multi' -cpu 'qemu64,-cx16' -smp "$cpus" -m "$mem" -nodefaults -display none -no-reboot
    -daemonize -pidfile "$DIR/pid" -serial "file:$DIR/console.log"
    -kernel "$GUEST_CACHE/vmlinux" -initrd "$GUEST_CACHE/initrd" -append "$cmdline"
    # As fast as a cloud's ordinary disk. Served from this machine's cache, thrashing would be free.
    -drive "file=$GUEST_CACHE/disk.img,format=raw,if=virtio,snapshot=on,throttling.iops-read=3000,throttling.bps-read=$((125 << 20))"
    -nic 'tap,ifname=guest0,script=no,downscript=no,model=virtio-net-pci'
    -virtfs "local,path=$DIR/share,mount_tag=share,security_model=none"
  )
  if ((swap)); then
    truncate -s "${swap}M" "$DIR/swap.img"
    args+=(-drive "file=$DIR/swap.img,format=raw,if=virtio,cache=unsafe")
    echo 'mkswap -q /dev/vdb; swapon /dev/vdb' >>"$boot/start"
  fi
  if ((host_root)); then
    args+=(-virtfs 'local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap')
    echo 'mount -m -t 9p -o trans=virtio,msize=262144,ro,cache=loose host /host' >>"$boot/start"
  fi
  write_kubelet_config "$kubelet"
  lab ip -batch - <<IP
tuntap add guest0 mode tap
link set guest0 master lab0 up
route replace $PODS via $ADDRESS
IP
  # In node1's PID namespace, to end with the lab; outside its cgroups, to stay out of its figures.
  TMPDIR=$DIR nsenter --target "$(<"$LAB_STATE/node1/pid")" --net --pid \
    qemu-system-x86_64 "${args[@]}" </dev/null >"$DIR/qemu.log" 2>&1 || die "$(<"$DIR/qemu.log")"

  wait_for "a shell" cmd_exec true
  ((joins)) || return 0
  wait_for containerd cmd_exec systemctl is-active containerd
  for archive in "$LAB_STATE"/images/*.tar; do cmd_import "$archive"; done
  log "images after $SECONDS s"
  # Only now, or a DaemonSet's pod would come before its image and wait out kubelet's back-off.
  cmd_exec systemctl start kubelet
  wait_for "a ready node" node_takes_pods
}

# Copies what guest-shell sends, and returns the exit status at its end.
relay_output() {
  local line
  while IFS= read -r line; do
    if [[ $line =~ ^(.*)$'\1'([0-9]+)$ ]]; then
      printf %s "${BASH_REMATCH[1]}"
      return "${BASH_REMATCH[2]}"
    fi
    printf '%s\n' "$line"
  done
  return 125
}

cmd_exec() {
  (($#)) || die "usage: exec CMD..."
  # shellcheck disable=SC2016
  lab bash -c 'exec 3<>"/dev/tcp/$0" && echo "$1" >&3 && exec cat <&3' "$ADDRESS/$SHELL_PORT" "${*@Q}" |
    relay_output
}

cmd_import() {
  [[ $# -eq 1 && -f $1 ]] || die "usage: import TAR"
  cp "$1" "$DIR/share/image.tar"
  cmd_exec ctr images import --local /share/image.tar >"$DIR/import.log" || die "$(<"$DIR/import.log")"
}

cmd_restart-kubelet() {
  [[ -f $DIR/pid ]] || die "the guest is not up"
  write_kubelet_config "${1:-}"
  cmd_exec sh -c 'cp /share/boot/kubelet.yaml /etc/kubernetes/ && systemctl restart kubelet'
  wait_for kubelet lab kubectl get --raw /api/v1/nodes/guest/proxy/healthz
  wait_for "a ready node" lab kubectl wait --for condition=Ready --timeout 0 node/guest
}

cmd_down() {
  [[ -e $DIR ]] || return 0
  if lab true 2>/dev/null; then
    # shellcheck disable=SC2016
    [[ ! -f $DIR/pid ]] || lab sh -c 'kill "$0"; while [ -d "/proc/$0" ]; do sleep 0.1; done' "$(<"$DIR/pid")"
    lab ip link delete guest0 || true
    lab kubectl delete node guest --ignore-not-found >/dev/null
    lab kubectl delete pods -A --field-selector spec.nodeName=guest --force &>/dev/null
  fi
  rm -rf --one-file-system "$DIR"
  log down
}

if ! declare -F "cmd_${1:-}" >/dev/null; then
  sed -n '2,/^set /s/^# \?//p' "${BASH_SOURCE[0]}" >&2
  exit 2
fi
"cmd_$1" "${@:2}"
