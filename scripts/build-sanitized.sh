#!/usr/bin/env bash
# Builds one target with sanitizers: build-sanitized.sh DIR address|thread TARGET
set -euo pipefail
cd "$(dirname "$0")/.."
case $2 in
  address) sanitizers=address,undefined ;;
  thread) sanitizers=thread ;;
  *) echo "sanitize: $2 is neither address nor thread" >&2 && exit 2 ;;
esac

scripts/setup.sh build
scripts/setup.sh sanitize
[[ -f $1/build.ninja ]] || CXX=clang++ cmake -S . -B "$1" -G Ninja -DSPILLWAY_SANITIZE="$sanitizers"
cmake --build "$1" --target "$3"
