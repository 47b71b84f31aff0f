#!/usr/bin/env bash
# Packs BUILD_DIR/spillway_VERSION_ARCH.deb: package.sh BUILD_DIR [OUTPUT_DIR]
# The same inputs give the same bytes. Files are dated from the commit, or $SOURCE_DATE_EPOCH.
set -euo pipefail
build=$(realpath "${1:?usage: package.sh BUILD_DIR [OUTPUT_DIR]}")
output=$(realpath "${2:-$build}")
cd "$(dirname "$0")/.."
export LC_ALL=C
umask 022
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root

DESTDIR=$root cmake --install "$build" --prefix /usr --strip >/dev/null
install -d "$root"/DEBIAN "$root"/etc/spillway/{pods,conf.d}
install -m 644 deploy/debian/config.yaml "$root/etc/spillway/"
install -Dm 644 -t "$root/lib/systemd/system" deploy/debian/spillway.service
install -Dm 644 -t "$root/usr/share/doc/spillway" deploy/debian/copyright docs/*.{md,svg}
install -t "$root/DEBIAN" deploy/debian/{postinst,prerm,postrm}
chmod -R u=rwX,go=rX "$root"
echo /etc/spillway/config.yaml >"$root/DEBIAN/conffiles"
(cd "$root" && find lib usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)

# dpkg-shlibdeps insists on a source package's layout.
install -D /dev/null "$work/debian/control"
depends=$(cd "$work" && dpkg-shlibdeps -O --warnings=0 -S"$root" "$root/usr/bin/spillway")
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git --git-dir=.git log -1 --format=%ct 2>/dev/null || echo 0)}
export SOURCE_DATE_EPOCH
# Commits have no order, so the date goes first: a later build must count as an upgrade.
version=$("$root/usr/bin/spillway" --version | cut -d' ' -f2)
version=${version/+/+$(date -u -d "@$SOURCE_DATE_EPOCH" +%Y%m%d%H%M%S).}
architecture=$(dpkg --print-architecture)
size=$(find "$root" -type f -printf '%s\n' | awk '{sum += $1} END {print int(sum / 1024)}')
sed -e "s/@VERSION@/$version/; s/@ARCHITECTURE@/$architecture/; s/@SIZE@/$size/" \
  -e "s/@DEPENDS@/${depends#*=}/" deploy/debian/control >"$root/DEBIAN/control"

find "$root" -exec touch -h -d "@$SOURCE_DATE_EPOCH" {} +
deb=$output/spillway_${version}_$architecture.deb
dpkg-deb --root-owner-group -Zgzip --build "$root" "$work/spillway.deb" >/dev/null
rm -f "$output"/spillway_*_"$architecture".deb
mv "$work/spillway.deb" "$deb"
echo "$deb"
