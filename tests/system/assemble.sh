#!/usr/bin/env bash
# Assembles PTX for its own target, or for sm_90 if that is older. A target that ptxas does not know is passed over.
set -euo pipefail
target=$(sed -n 's/^[.]target sm_\([0-9]*\).*/\1/p' "$1")
((target > 90)) || target=90
((target == 90)) || [[ $(ptxas --help) == *"'sm_$target'"* ]] || exit 0
grep -q '^[.]target sm_90a' "$1" && target=90a
ptxas --gpu-name "sm_$target" --output-file /dev/null "$1"
