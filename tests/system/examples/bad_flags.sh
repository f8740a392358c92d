#!/usr/bin/env bash
# Bad flags end an example with a message that names the cause: bad_flags.sh FOLDER
set -euo pipefail
examples=$1

refuses() {
    local cause=$1 output
    if output=$("$examples/$2" "${@:3}" 2>&1) || [[ $output != *"$cause"* ]]; then
        echo "${*:2}: expected a failure with '$cause', and got: $output"
        exit 1
    fi
}
refuses --sise vector_add --sise 3
refuses '"0" is not a positive number' vector_add --size 0
refuses '"-1" is not a positive number' pi --samples -1
refuses '"nan" is not a positive number' heat --rate nan
refuses '--size = 1.5' transform --size 1.5
refuses 'is too large' vector_add --size 1000000000000000
refuses 'no device matches "cuda"' pi --device cuda
refuses 'cube not in {galaxy,shell,collision}' nbody --shape cube
refuses 'more clusters than points' kmeans --size 3
refuses 'at most 16384 pixels' raycast --width 20000
refuses 'cannot read missing.png' equalize --input missing.png
refuses 'Not a PNG file' equalize --input "$0"
refuses 'cannot write missing/out.png' raycast --width 8 --height 8 --png missing/out.png
