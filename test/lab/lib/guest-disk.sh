# shellcheck shell=bash
# Builds the guest node's disk, kernel and initrd from Debian's packages. Sourced by guest-node.sh.

# put FILE [MODE]: writes stdin to FILE, making its folder.
put() { install -D -m "${2:-644}" /dev/stdin "$1"; }

# Unpacks the packages into ./root. No maintainer script runs, which is why this takes seconds.
unpack_packages() {
  local deb
  local apt=(apt-get -qq -o APT::Sandbox::User=root -o Acquire::Languages=none -o Dir::Cache="$PWD"
    -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=-
    -o Dir::State::Lists="$PWD/lists" -o Dir::State::status="$PWD/status" -o Debug::NoLocking=1)
  debian_sources trixie "$GUEST_RUNTIME_SUITE" >sources.list
  mkdir -p lists/partial archives/partial root
  touch status
  "${apt[@]}" update
  "${apt[@]}" install -y -t trixie --download-only --no-install-recommends base-files base-passwd \
    bash dash coreutils findutils grep sed mawk util-linux mount procps libc-bin kmod iproute2 \
    iptables systemd dbus busybox-static liblzma5 # kmod loads it without depending on it
  (cd archives && "${apt[@]}" download {containerd,runc,containernetworking-plugins}/"$GUEST_RUNTIME_SUITE" \
    "$(apt-cache "${apt[@]:2}" depends linux-image-amd64/trixie | awk '/Depends/ {print $2; exit}')")
  for deb in archives/*.deb; do dpkg-deb --fsys-tarfile "$deb" | tar -x --keep-directory-symlink -C root; done
}

# What the maintainer scripts would have done, and our own units.
configure_root() {
  local name
  cp root/usr/share/base-passwd/passwd.master root/etc/passwd
  cp root/usr/share/base-passwd/group.master root/etc/group
  ln -s mawk root/usr/bin/awk
  for name in ip{,6}tables{,-save,-restore}; do ln -s xtables-nft-multi "root/usr/sbin/$name"; done
  install "$LAB_BIN/kubelet" root/usr/bin/
  mkdir -p root/{share,etc/kubernetes}
  echo guest >root/etc/hostname
  echo '127.0.0.1 localhost guest' >root/etc/hosts
  printf '%032x\n' 1 >root/etc/machine-id
  # depmod unpacks every module, and nine in ten are for hardware that the guest lacks.
  find root/usr/lib/modules/*/kernel/{drivers,sound} -type f ! -regex '.*/\(virtio.*\|veth\|net_failover\)\.ko.*' -delete
  chroot root sh -ec "ldconfig; systemd-sysusers 2>/dev/null; depmod $(basename root/usr/lib/modules/*)"

  put root/usr/local/bin/guest-shell 755 <<'SH'
#!/bin/bash
# One connection: reads a command, and ends the output with \1 and the exit status.
IFS= read -r command
eval "( echo 0 >/proc/self/oom_score_adj; $command )" </dev/null 2>&1
printf '\1%d\n' $?
SH
  put root/etc/systemd/system/guest-shell.service <<UNIT
[Service]
Environment=CONTAINERD_NAMESPACE=k8s.io HOME=/root SYSTEMD_PAGER=
ExecStartPre=sh -ec 'modprobe -a 9pnet_virtio 9p; mount -t 9p -o trans=virtio,msize=262144 share /share'
ExecStartPre=sh -e /share/boot/start
ExecStart=busybox nc -ll -p $SHELL_PORT -e /usr/local/bin/guest-shell
OOMScoreAdjust=-1000
TimeoutStartSec=infinity
UNIT
  put root/etc/systemd/system/kubelet.service <<UNIT
[Unit]
After=containerd.service guest-shell.service dbus.service
[Service]
ExecStart=kubelet --config /etc/kubernetes/kubelet.yaml --kubeconfig /etc/kubernetes/guest.conf --node-ip $ADDRESS --v 2
Restart=always
UNIT
  put root/etc/systemd/system/containerd.service.d/guest.conf <<UNIT
[Unit]
After=guest-shell.service
[Service]
TimeoutStartSec=infinity
UNIT
  put root/etc/systemd/system/guest.target <<UNIT
[Unit]
Requires=basic.target
Wants=dbus.service guest-shell.service containerd.service
UNIT
  put root/etc/containerd/config.toml <<TOML
version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "lab.local/pause:1"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
  options = {SystemdCgroup = true}
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "/usr/lib/cni"
TOML
  put root/etc/cni/net.d/10-lab.conflist <<JSON
{"cniVersion": "1.0.0", "name": "lab", "plugins": [{
  "type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "ranges": [[{"subnet": "$PODS"}]]}}]}
JSON
}

make_initrd() {
  local module n=10
  install -D root/usr/bin/busybox initramfs/bin/busybox
  for module in $(chroot root modprobe -S "$(basename root/usr/lib/modules/*)" --show-depends \
    -a virtio_pci virtio_blk crc32c_generic ext4 | awk '$1 == "insmod" && !seen[$2]++ {print $2}'); do
    n=$((n + 1))
    xz -dc "root$module" >"initramfs/$n.ko"
  done
  put initramfs/init 755 <<'SH'
#!/bin/busybox sh
set -e
/bin/busybox --install -s /bin
for module in /*.ko; do insmod "$module" || true; done  # crc32c-intel refuses this CPU
mkdir -p /dev /disk
mount -t devtmpfs dev /dev
mount -t ext4 /dev/vda /disk
exec switch_root /disk /usr/lib/systemd/systemd --unit=guest.target
SH
  (cd initramfs && find . | cpio -o -H newc --quiet)
}

# Changes whenever the disk has to be built again.
disk_recipe() { cat "$HERE/lib/guest-disk.sh" <(stat -Lc '%s %Y' "$LAB_BIN/kubelet") | cksum; }
disk_is_current() { [[ -f $GUEST_CACHE/recipe && $(<"$GUEST_CACHE/recipe") == "$(disk_recipe)" ]]; }

build_disk() (
  rm -rf "$GUEST_CACHE"/{work,recipe}
  mkdir "$GUEST_CACHE/work"
  cd "$GUEST_CACHE/work" || exit
  unpack_packages
  configure_root
  make_initrd >initrd
  unpack_kernel root/boot/vmlinuz-* payload >vmlinux
  rm -r root/boot root/usr/share/{doc,locale,man}
  mke2fs -q -t ext4 -E lazy_itable_init=0,lazy_journal_init=0 -N 100000 -d root disk.img 16G >/dev/null
  disk_recipe >recipe
  # By renaming, so that a guest that is running keeps the old ones.
  mv initrd vmlinux disk.img recipe ..
  rm -r "$GUEST_CACHE/work"
)
