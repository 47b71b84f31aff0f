#!/usr/bin/env bash
# Rewrites the config's JSON Schema and reference page from the binary: docs.sh [--check]
# With --check it changes nothing, and fails if either is out of date.
set -euo pipefail
cd "$(dirname "$0")/.."
spillway=${BUILD:-build}/bin/spillway

status=0
for pair in schema:deploy/config.schema.json reference:docs/config-reference.md; do
  file=${pair#*:}
  text=$("$spillway" config "${pair%%:*}")
  if [[ ${1:-} != --check ]]; then
    printf '%s\n' "$text" >"$file"
  elif ! diff -u "$file" - <<<"$text"; then
    echo "docs: $file is out of date; run make docs" >&2
    status=1
  fi
done
exit $status
