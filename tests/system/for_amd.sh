#!/usr/bin/env bash
# Compiles each core's OpenCL C for two of AMD's GPUs, and fails if one spills a register: for_amd.sh KILN_TESTS
tests=$1
source "$(dirname "$0")/../support/prints.sh"

KILN_DUMP=$work/dump KILN_TEST_WITHOUT_EVALUATOR=1 "$tests" --source-file='*/amd.cpp'
libraries=$(dirname "$(find /usr/lib -name oclc_isa_version_90a.bc -print -quit)")

# Older device libraries lack gfx1100's file, which holds only this number.
for gpu in gfx90a:9010:on gfx1100:11000:off; do
    IFS=: read -r name version wide_wavefronts <<<"$gpu"
    echo "__constant int __oclc_ISA_version = $version;" >version.cl
    compile=(clang-19 --target=amdgcn-amd-amdhsa "-mcpu=$name" -nogpulib -cl-std=CL1.2 -O3 -w)
    "${compile[@]}" -emit-llvm -c version.cl
    for library in "$libraries"/{opencl,ocml,ockl}.bc "$libraries"/oclc_{abi_version_500,correctly_rounded_sqrt_on}.bc \
        "$libraries"/oclc_{daz_opt,finite_only,unsafe_math}_off.bc "$libraries/oclc_wavefrontsize64_$wide_wavefronts.bc" version.bc; do
        compile+=(-Xclang -mlink-builtin-bitcode -Xclang "$library")
    done
    for kernel in dump/*.cl; do
        "${compile[@]}" -S "$kernel" -o kernel.s
        echo "$name $(head -n 1 "$kernel"): $(grep -E '[.](vgpr_count|.gpr_spill_count|private_segment_fixed_size):' kernel.s | xargs)"
        # A call would hide the registers of what it calls.
        [[ $(grep -cE '_spill_count: *[1-9]|private_segment_fixed_size: *[1-9]|s_swappc' kernel.s) == 0 ]] || spills=1
    done
done
[[ ! -v spills ]]
