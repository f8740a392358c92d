#!/usr/bin/env bash
# Runs an example with --check on the evaluator and on each device of KILN_TEST_DEVICES: on_each_device.sh PROGRAM FLAGS...
set -euo pipefail
unset DISPLAY WAYLAND_DISPLAY
IFS=, read -ra devices <<<"${KILN_TEST_DEVICES:-host}"
[[ -v KILN_TEST_WITHOUT_EVALUATOR ]] || devices+=(evaluator)
"$1" --help | grep -F -- --device
for device in "${devices[@]}"; do
    output=$("$@" --check --device "$device")
    echo "$output"
    [[ $output == "device: ${device%%:*}:"*"agrees with plain C++"* ]]
done
