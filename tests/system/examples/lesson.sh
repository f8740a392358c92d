#!/usr/bin/env bash
# Runs a lesson on the evaluator and on each device of KILN_TEST_DEVICES. It must pass each check that its source has.
# lesson.sh SOURCE PROGRAM
set -euo pipefail
IFS=, read -ra devices <<<"${KILN_TEST_DEVICES:-host}"
[[ -v KILN_TEST_WITHOUT_EVALUATOR ]] || devices+=(evaluator)
for device in "${devices[@]}"; do
    output=$(KILN_DEVICE=$device "$2")
    echo "$output"
    [[ $output == "device: ${device%%:*}:"* && $(grep -c '^ok: ' <<<"$output") == "$(grep -c '^ *expect(' "$1")" ]]
done
