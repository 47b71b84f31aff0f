#!/usr/bin/env bash
# Builds and runs the benchmarks, one at a time: bench.sh BUILD_DIR [NAME...]
# A NAME is a folder of test/bench/.
set -euo pipefail
cd "$(dirname "$0")/.."
build=$1
names=("${@:2}")
if ((${#names[@]} == 0)); then
  for list in test/bench/*/CMakeLists.txt; do names+=("$(basename "$(dirname "$list")")"); done
fi

scripts/setup.sh test
test/lab/setup.sh
cmake --build "$build" --target spillway "${names[@]/#/test_bench_}"
scripts/image.sh "$build/bin/spillway" "$build/spillway-image.tar"

status=0
for name in "${names[@]}"; do
  printf '\n== %s ==\n' "$name"
  "$build/bin/test_bench_$name" || status=1
done
exit $status
