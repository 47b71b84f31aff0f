#!/usr/bin/env bash
# Installs the Debian packages that are missing: setup.sh build|lint|package|test|sanitize|bench
# Each file in scripts/packages/ is one list; "test" takes all but lint's, sanitize's and bench's.
set -euo pipefail
cd "$(dirname "$0")/packages"

lists=("${1:?usage: setup.sh build|lint|package|test|sanitize|bench}.txt")
if [[ $1 == test ]]; then
  mapfile -t lists < <(find . -name '*.txt' ! -name lint.txt ! -name sanitize.txt ! -name bench.txt)
fi
mapfile -t wanted < <(sed 's/#.*//; /^\s*$/d' "${lists[@]}" | sort -u)

if ! command -v dpkg-query >/dev/null; then
  echo "setup: this is not Debian; make sure that you have the equivalents of: ${wanted[*]}" >&2
  exit 0
fi
missing=()
for package in "${wanted[@]}"; do
  # shellcheck disable=SC2016
  [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
    missing+=("$package")
done
((${#missing[@]})) || exit 0

as_root=()
if ((EUID != 0)); then
  command -v sudo >/dev/null || {
    echo "setup: as root, run: apt-get install ${missing[*]}" >&2
    exit 1
  }
  as_root=(sudo)
fi
echo "setup: installing ${missing[*]}" >&2
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
  apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
