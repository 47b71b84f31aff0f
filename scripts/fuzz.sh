#!/usr/bin/env bash
# Fuzzes each target, or those named: fuzz.sh BUILD_DIR SECONDS [NAME...]
set -euo pipefail
cd "$(dirname "$0")/.."
build=$1
seconds=$2
names=("${@:3}")
((${#names[@]})) || mapfile -t names < <(ls test/fuzz/corpus)

# fuzz NAME BUILD_DIR FLAG...: new inputs go to the first corpus, and a later run starts from them.
fuzz() {
  local work=$build-address/fuzz/$1
  mkdir -p "$work/corpus"
  if SPILLWAY_FUZZ=$1 setarch -R "$2/bin/test_fuzz_runner" "${@:3}" -max_len=8192 -timeout=60 \
    -rss_limit_mb=2048 -close_fd_mask=2 -artifact_prefix="$work/" \
    "$work/corpus" "test/fuzz/corpus/$1" >"$work/log" 2>&1; then
    echo "fuzz: $1 in $2: $(tail -n 1 "$work/log")"
    return
  fi
  echo "fuzz: $1 FAILED in $2; see $work/log. Mend it, and copy the input to test/fuzz/corpus/$1."
  grep -E -A3 ': Failure$|runtime error|^SUMMARY|Test unit written|^set SPILLWAY_FUZZ' "$work/log"
  return 1
}

scripts/build-sanitized.sh "$build-address" address test_fuzz_runner
cmake --build "$build" --target test_fuzz_runner
status=0
for name in "${names[@]}"; do
  # The sanitized build finds new paths and memory errors. The ordinary one sees neither, but tries
  # far more inputs against the properties.
  fuzz "$name" "$build-address" -max_total_time="$seconds" &&
    fuzz "$name" "$build" -max_total_time=$((seconds / 3 + 1)) -keep_seed=1 -mutate_depth=8 ||
    status=1
done
exit $status
