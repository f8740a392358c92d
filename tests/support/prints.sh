# Sourced by the scripts whose functions case_* are tests. Each runs in a folder of its own.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset KILN_DUMP KILN_CACHE KILN_CACHE_MAX_MB KILN_CACHE_MAX_KERNELS
export KILN_CACHE_DIR=$work/cache KILN_DEVICE=host
IFS=, read -ra devices <<<"${KILN_TEST_DEVICES:-host}"

# The command's output must match the pattern.
prints() {
    local pattern=$1 output
    output=$("${@:2}" 2>&1) || true
    # PoCL 6 says this of each kernel with barriers.
    output=${output//'[SubCFG] Form SubCFGs in kiln_kernel'$'\n'/}
    [[ $output == $pattern ]] && return
    printf '%s on %s\n  expected: %s\n  got: %s\n' "${*:2}" "$KILN_DEVICE" "$pattern" "$output"
    exit 1
}
