#!/usr/bin/env bash
# Fetches the tools of the lab and the kernels of the guest into the user's cache. It installs
# nothing, and repeats no finished step. Debian packages are listed in scripts/packages/lab.txt.
set -euo pipefail

here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")

# The lab is last, so that a machine with no micromamba still gets the guest.
"$here/vm.sh" --fetch --kernel 6.12
"$here/vm.sh" --fetch --kernel 6.1
"$here/lab.sh" fetch
