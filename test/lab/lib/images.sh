# shellcheck shell=bash
# Container images, packed with no daemon and no registry. Sourced by lab.sh.

# pack_image NAME ROOTFS ENTRYPOINT...: writes a one-layer docker archive and prints its path.
pack_image() {
  local name=$1 rootfs=$2 work archive=$LAB_STATE/images/${1//[\/:]/_}.tar
  shift 2
  work=$(mktemp -d "$LAB_STATE/pack.XXXXXX")
  tar -C "$rootfs" --numeric-owner --owner=0 --group=0 -cf "$work/layer.tar" .
  jq -n --arg layer "sha256:$(sha256sum <"$work/layer.tar" | cut -d' ' -f1)" --arg name "$name" \
    --arg arch "$(dpkg --print-architecture)" --arg entry "$(printf '%s\n' "$@")" '{
      architecture: $arch, os: "linux", rootfs: {type: "layers", diff_ids: [$layer]},
      config: {Entrypoint: ($entry | split("\n")), Env: ["PATH=/bin:/usr/bin"], Labels: {name: $name}}
    }' >"$work/config.json"
  jq -n --arg name "$name" '[{Config: "config.json", RepoTags: [$name], Layers: ["layer.tar"]}]' \
    >"$work/manifest.json"
  tar -C "$work" -cf "$archive" manifest.json config.json layer.tar
  rm -r "$work"
  echo "$archive"
}

make_builtin_images() {
  local root=$LAB_STATE/rootfs applet
  mkdir -p "$root"/{pause,hog,web,busybox/bin} "$LAB_STATE/images"
  mkdir -m 1777 "$root/busybox/tmp"
  cc -static -Os -o "$root/pause/pause" -x c - <<'C'
#include <signal.h>
#include <unistd.h>
int main(void) { signal(SIGTERM, _exit); signal(SIGCHLD, SIG_IGN); for (;;) pause(); }
C
  cc -static -O2 -o "$root/hog/hog" "$HERE/hog.c"
  cc -static -O2 -pthread -o "$root/web/web" "$HERE/web.c"
  cc -static -O2 -o "$root/busybox/bin/table" "$HERE/table.c"
  cp "$(command -v busybox)" "$root/busybox/bin/"
  for applet in $(busybox --list | grep -vx busybox); do ln -s busybox "$root/busybox/bin/$applet"; done
  {
    pack_image lab.local/pause:1 "$root/pause" /pause
    pack_image lab.local/hog:1 "$root/hog" /hog
    pack_image lab.local/web:1 "$root/web" /web
    pack_image lab.local/busybox:1 "$root/busybox" /bin/sh
  } >/dev/null
}

import_image() { in_node "$1" ctr images import - <"$2" >/dev/null; }
