#!/usr/bin/env bash
# The viewer in a real window: xvfb-run window.sh FOLDER
set -euo pipefail
examples=$1

IFS=, read -ra devices <<<"${KILN_TEST_DEVICES:-host}"
for device in "${devices[@]}"; do
    "$examples/raycast" --device "$device" --frames 2 --width 160 --height 120 --check | grep -F 'the window gets'
done

"$examples/nbody" --device host --bodies 512 --simulator launched-512 &
trap 'kill $! 2>/dev/null || true' EXIT
window=$(timeout 60 xdotool search --sync --name '^nbody: launched-512, [0-9.]+ frames/s$')
xdotool getwindowgeometry "$window" | grep -F 800x600
xdotool windowfocus --sync "$window" key space
timeout 60 xdotool search --sync --name '^nbody: plain-cpu, [0-9.]+ frames/s$'
xdotool key Escape
wait $!
