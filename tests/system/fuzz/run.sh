#!/usr/bin/env bash
# Fuzzes each reader from a few seeds: run.sh FUZZER LIBFUZZER_FLAGS...
here=$(cd "$(dirname "$0")" && pwd)
fuzzer=$(realpath "$1") findings=$(dirname "$fuzzer")/
source "$here/../../support/prints.sh"

mkdir bundle cache-entry npy selector no_drivers
for reader in bundle cache-entry; do
    cp "$here/../stored/version_1.kiln" $reader/whole
    tail --lines +3 $reader/whole >$reader/body
    head --bytes 100000 /dev/zero | tr '\0' '\221' >$reader/nested_lists
done
printf "\x93NUMPY\1\0\x3b\0{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }" >npy/matrix
printf ' Host : cpu' >selector/host
printf 'spirv:' >selector/spirv
for reader in bundle cache-entry npy selector; do
    KILN_FUZZ=$reader OCL_ICD_VENDORS=$work/no_drivers "$fuzzer" -verbosity=0 -print_final_stats=1 \
        -artifact_prefix="$findings" "${@:2}" $reader
done
