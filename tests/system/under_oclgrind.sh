#!/usr/bin/env bash
# The algorithms under Oclgrind's checks for races, bounds and OpenCL's rules: under_oclgrind.sh KILN_TESTS
set -euo pipefail
log=$(mktemp)
trap 'rm -f "$log"' EXIT

# Oclgrind's own LLVM takes the place of kiln's, so no other route may compile. It cannot run all that its optimiser makes.
KILN_TEST_DEVICES=source:oclgrind KILN_TEST_WITHOUT_EVALUATOR=1 \
    oclgrind --data-races --uniform-writes --check-api --build-options -cl-opt-disable "$1" --source-file='*/every_core.cpp' 2>"$log"
cat "$log"
[[ ! -s $log ]]
