#!/usr/bin/env bash
# Builds and runs the unit tier under the sanitizers: sanitize.sh BUILD_DIR [address] [thread]
set -euo pipefail
cd "$(dirname "$0")/.."
build=$1
flavours=("${@:2}")
((${#flavours[@]})) || flavours=(address thread)

scripts/setup.sh test
status=0
for flavour in "${flavours[@]}"; do
  echo "sanitize: $flavour"
  scripts/build-sanitized.sh "$build-$flavour" "$flavour" unit_tests
  # clang 14's runtimes cannot start under the wider address randomisation of newer kernels.
  setarch -R ctest --test-dir "$build-$flavour" --label-regex '^unit$' --output-on-failure || status=1
done
exit $status
