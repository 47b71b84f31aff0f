#!/usr/bin/env bash
# The long fault run of docs/faults.md: soak.sh BUILD_DIR [FAULTS] [SEED]
set -euo pipefail
cd "$(dirname "$0")/.."
build=$1
export FAULTS=${2:-200} SEED=${3:-$RANDOM}

scripts/setup.sh test
test/lab/setup.sh
cmake --build "$build" --target test_e2e_soak
# A run that could not start must not pass for one that found nothing.
CI=true "$build/bin/test_e2e_soak" --gtest_filter='Soak.*'
