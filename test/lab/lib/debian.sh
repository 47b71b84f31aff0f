# shellcheck shell=bash
# Taking Debian's packages without installing them. Sourced by each test bed.

# debian_sources SUITE...: prints a sources.list for them, on this machine's mirror.
debian_sources() {
  local mirror suite
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
  [[ $mirror ]] || die "apt knows no Debian mirror; run apt-get update"
  for suite in "$@"; do
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
  done | sort -u
}

# unpack_kernel BZIMAGE SCRATCH_FILE: prints the ELF kernel. Decompressing under emulation is slow.
unpack_kernel() {
  local sectors offset length
  sectors=$(od -An -tu1 -j497 -N1 "$1")
  read -r offset length < <(od -An -tu4 -j584 -N8 "$1")
  dd if="$1" of="$2" bs=1M iflag=skip_bytes,count_bytes status=none \
    skip=$(((sectors + 1) * 512 + offset)) count=$((length - 4))
  xz -dc "$2" 2>/dev/null || zstd -dc "$2"
}
