#!/usr/bin/env bash
# Builds and runs the benchmarks, one at a time: bench.sh BUILD_DIR [NAME...]
# A NAME is a folder of test/bench/. JSON and plots go to BUILD_DIR/bench.
set -euo pipefail
cd "$(dirname "$0")/.."
build=$1
names=("${@:2}")
mapfile -t all < <(grep -l spillway_benchmark test/bench/*/CMakeLists.txt | cut -d/ -f3)
((${#names[@]})) || names=("${all[@]}")

for name in "${names[@]}"; do
  grep -qs spillway_benchmark "test/bench/$name/CMakeLists.txt" ||
    { echo "bench: no benchmark '$name'; there are: ${all[*]}" >&2 && exit 2; }
done

scripts/setup.sh test
scripts/setup.sh bench
test/lab/setup.sh || echo "bench: could not fetch the test beds' tools; benchmarks that need them will fail" >&2
cmake --build "$build" --target spillway "${names[@]/#/test_bench_}"
scripts/image.sh "$build/bin/spillway" "$build/spillway-image.tar"

status=0
for name in "${names[@]}"; do
  printf '\n== %s ==\n' "$name"
  "$build/bin/test_bench_$name" || status=1
done
test/bench/plot.sh "$build/bench"
exit $status
