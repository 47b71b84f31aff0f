#!/usr/bin/env bash
# Builds and runs the tests, tier by tier: test.sh BUILD_DIR [unit] [guest] [lab] [long]
# With no tier named, it runs all but the long one. Two programs run at a time, each with a lab or
# a cgroup of its own, or four of the long ones, which mostly wait. CTEST_PARALLEL_LEVEL sets another
# number.
set -euo pipefail
cd "$(dirname "$0")/.."
build=$1
tiers=("${@:2}")
((${#tiers[@]})) || tiers=(unit guest lab)

scripts/setup.sh test
[[ ${tiers[*]} != *long* ]] || scripts/setup.sh bench
if ! test/lab/setup.sh; then
  [[ ${CI:-} != true ]] || exit 1
  echo "test: could not fetch the test beds' tools; the tests that need them will skip" >&2
fi
cmake --build "$build"
scripts/image.sh "$build/bin/spillway" "$build/spillway-image.tar"

status=0
for tier in "${tiers[@]}"; do
  echo "test: $tier"
  [[ $tier == long ]] && at_once=4 || at_once=2
  ctest --test-dir "$build" --label-regex "^$tier\$" --parallel "${CTEST_PARALLEL_LEVEL:-$at_once}" \
    --output-on-failure --no-tests=ignore || status=1
  # ctest hides the output of a program that passes, and with it the reasons for its skips.
  if grep -hE -A1 ': Skipped$|^skipped:' "$build/Testing/Temporary/LastTest.log"; then
    [[ ${CI:-} != true ]] || status=1
  fi
done
exit $status
