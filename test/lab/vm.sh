#!/bin/bash
# Run one command as root in a throw-away QEMU guest (software emulation, no
# network) and return its stdout, stderr and exit status.
set -euo pipefail

usage() {
  cat <<'END'
usage: vm.sh [options] -- COMMAND [ARG...]
  --numa N        NUMA nodes, each with one CPU and an equal share of memory (2)
  --memoryless    add one more node that has a CPU but no memory
  --mem MB        guest memory (1024)
  --cgroup v1|v2  what is mounted at /sys/fs/cgroup (v2)
  --kernel SERIES Debian kernel: 6.12 or 6.1 (6.12; 6.1 for v1, which 6.12 lacks)
  --share DIR     writable directory, $SHARE in the guest (a temporary one)
  --disk IMAGE    ext4 image, $DISK in the guest; writes are discarded
  --parallel      one host thread a CPU: truer timing, but the guest may panic (README.md)
  --console FILE  keep the kernel log here
  --fetch         only download the kernel
  --timeout SEC   stop the guest after this long (300)
The guest sees the host's root read-only and starts in the current directory;
$TMPDIR is a tmpfs. Kernels are downloaded once into $VM_CACHE, never installed.
Exit status: COMMAND's; 124 on timeout; 125 if the guest or this script failed.
Needs: qemu-system-x86, busybox-static, cpio, xz-utils, zstd, apt.
END
}
die() { echo "vm.sh: $*" >&2; exit 125; }

# shellcheck source=test/lab/lib/debian.sh
source "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/lib/debian.sh"

numa=2 memoryless=0 mem=1024 cgroup=v2 series='' share='' disk='' console='' timeout=300
threads=single fetch_only=0
cache=${VM_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/vm-kernels}
while (($#)); do
  case $1 in
    --) shift; break ;;
    -h | --help) usage; exit 0 ;;
    --memoryless) memoryless=1; shift ;;
    --fetch) fetch_only=1; shift ;;
    --parallel) threads=multi; shift ;;
    --kernel) series=${2-}; shift 2 || die "$1 needs a value" ;;
    --numa | --mem | --cgroup | --share | --disk | --console | --timeout)
      printf -v "${1#--}" %s "${2-}"; shift 2 || die "$1 needs a value" ;;
    *) die "unknown option $1 (try --help)" ;;
  esac
done
(($# || fetch_only)) || die "no command (try --help)"
for n in "$numa" "$mem" "$timeout"; do
  [[ $n =~ ^[1-9][0-9]*$ ]] || die "not a positive number: $n"
done
case $cgroup in
  v1) : "${series:=6.1}"; [[ $series == 6.1 ]] || die "cgroup v1 needs --kernel 6.1" ;;
  v2) : "${series:=6.12}" ;;
  *) die "--cgroup must be v1 or v2" ;;
esac
[[ $series =~ ^[0-9]+\.[0-9]+$ ]] || die "bad kernel series: $series"
[[ -z $share || -d $share ]] || die "not a directory: $share"
[[ -z $disk || -f $disk ]] || die "not a file: $disk"

mkdir -p "$cache"
[[ -O $cache ]] || die "$cache belongs to another user"
work=$(mktemp -d)
qemu_pid=''
trap '[[ -z $qemu_pid ]] || kill "$qemu_pid" 2>/dev/null; rm -rf "$work"' EXIT

# add_module TREE OUT NAME: copy a module after its dependencies, noting the load order.
add_module() {
  local tree=$1 out=$2 name=$3 file dep
  [[ ! -e $out/$name.ko ]] || return 0
  file=$(find "$tree" -name "${name//[-_]/[-_]}.ko*" -print -quit)
  [[ -n $file ]] || return 0 # built in
  xz -dcf "$file" >"$out/$name.ko"
  for dep in $(tr '\0' '\n' <"$out/$name.ko" | sed -n 's/^depends=//p' | tr , ' '); do
    add_module "$tree" "$out" "$dep"
  done
  echo "$name" >>"$out/order"
}

fetch_kernel() {
  local package name out=$cache/$series.partial
  package=$(apt-cache pkgnames "linux-image-$series." |
    grep -E '^linux-image-[0-9.]+(-[0-9]+|\+deb[0-9]+)-amd64$' | sort -V | tail -1) ||
    die "apt knows no $series kernel (run apt-get update)"
  echo "vm.sh: fetching $package" >&2
  (cd "$work" && apt-get -qq download "$package") >&2 || die "cannot download $package"
  dpkg-deb -x "$work"/linux-image-*.deb "$work/deb"
  rm -rf "$out" && mkdir -p "$out/modules"
  for name in virtio_pci 9pnet_virtio 9p; do add_module "$work/deb" "$out/modules" $name; done
  mv "$out/modules/order" "$out/modules/base"
  for name in virtio_blk crc32c_generic ext4; do add_module "$work/deb" "$out/modules" $name; done
  mv "$out/modules/order" "$out/modules/disk"
  unpack_kernel "$work"/deb/boot/vmlinuz-* "$work/payload" >"$out/vmlinux"
  mv "$out" "$cache/$series"
}
{ flock 9; [[ -d $cache/$series ]] || fetch_kernel; } 9>"$cache/lock"
((!fetch_only)) || exit 0

mkdir -p "$work"/{ctl,share,initramfs/{bin,dev,host}}
cp "$(command -v busybox)" "$work/initramfs/bin/"
cp -r "$cache/$series/modules" "$work/initramfs/"
cat >"$work/initramfs/init" <<'END'
#!/bin/busybox sh
set -e # a failure ends init; the kernel then panics and QEMU exits
/bin/busybox --install -s /bin
load() { for m in $(cat "/modules/$1"); do insmod "/modules/$m.ko"; done; }
p9() { mkdir -p "$2"; mount -t 9p -o "trans=virtio,version=9p2000.L,msize=262144$3" "$1" "$2"; }
load base
p9 root /host ,ro,cache=loose
cd /host
mount -t proc proc proc
mount -t sysfs sysfs sys
mount -t devtmpfs dev dev
mount -t tmpfs run run
mkdir -m 1777 run/tmp dev/shm
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin; ln -s fd/1 dev/stdout; ln -s fd/2 dev/stderr
p9 ctl run/ctl
p9 share run/share
if [ -n "$vm_disk" ]; then
  load disk
  mkdir run/disk
  mount -t ext4 dev/vda run/disk
fi
rm -r /modules
if [ "$vm_cgroup" = v2 ]; then
  mount -t cgroup2 -o nsdelegate,memory_recursiveprot cgroup2 sys/fs/cgroup
else
  mount -t tmpfs -o mode=755 tmpfs sys/fs/cgroup
  for c in memory cpuset freezer pids cpu,cpuacct; do
    mkdir sys/fs/cgroup/$c
    mount -t cgroup -o $c cgroup sys/fs/cgroup/$c
  done
fi
ip link set lo up
set +e
chroot . /bin/bash /run/ctl/command <dev/null >>run/ctl/stdout 2>>run/ctl/stderr
echo $? >run/ctl/status
poweroff -f
END
chmod +x "$work/initramfs/init"
(cd "$work/initramfs" && find . | cpio -o -H newc --quiet) >"$work/initrd"
{
  echo 'export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin'
  echo 'export TMPDIR=/run/tmp HOME=/run/tmp SHARE=/run/share DISK=/run/disk'
  printf 'cd %q 2>/dev/null\nexec' "$PWD"
  printf ' %q' "$@"
} >"$work/ctl/command"
touch "$work"/ctl/std{out,err}

cpus=$((numa + memoryless < 2 ? 2 : numa + memoryless))
node_mb=$((mem / numa))
share=${share:-$work/share}
console=${console:-$work/console}
cmdline="console=ttyS0 quiet panic=-1 hostname=guest mitigations=off tsc=reliable"
cmdline+=" no_timer_check cryptomgr.notests vm_cgroup=$cgroup vm_disk=${disk:+1}"
args=(
  -accel "tcg,thread=$threads" -cpu 'qemu64,-cx16' -smp "$cpus,sockets=$cpus" -m $((node_mb * numa))
  -nodefaults -nic none -display none -no-reboot -serial "file:$console"
  -kernel "$cache/$series/vmlinux" -initrd "$work/initrd" -append "$cmdline"
  -virtfs "local,path=/,mount_tag=root,security_model=none,readonly=on,multidevs=remap"
  -virtfs "local,path=$work/ctl,mount_tag=ctl,security_model=none"
  -virtfs "local,path=${share//,/,,},mount_tag=share,security_model=none"
)
for ((i = 0; i < numa; i++)); do
  node_cpus=$i
  ((numa + memoryless > 1)) || node_cpus=0-1
  args+=(-object "memory-backend-ram,id=m$i,size=${node_mb}M"
    -numa "node,nodeid=$i,cpus=$node_cpus,memdev=m$i")
done
((!memoryless)) || args+=(-numa "node,nodeid=$numa,cpus=$numa")
[[ -z $disk ]] || args+=(-drive "file=${disk//,/,,},format=raw,if=virtio,snapshot=on")

TMPDIR=$work timeout "$timeout" qemu-system-x86_64 "${args[@]}" </dev/null &
qemu_pid=$!
tail -n+1 -s0.1 -f --pid=$qemu_pid "$work/ctl/stdout" &
tail -n+1 -s0.1 -f --pid=$qemu_pid "$work/ctl/stderr" >&2 &
rc=0
wait $qemu_pid || rc=$?
qemu_pid=''
wait
[[ ! -s $work/ctl/status ]] || exit "$(<"$work/ctl/status")"
((rc != 124)) || { echo "vm.sh: timed out after $timeout s" >&2; exit 124; }
tail -n 60 "$console" >&2 || true
die "the guest ended without an exit status"
