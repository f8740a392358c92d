#!/usr/bin/env bash
# cases.sh CASE FOLDER_OF_THE_PROGRAMS KILN_TESTS
built=$2 tests=$3
source "$(dirname "$0")/../prints.sh"
export KILN_TEST_WITHOUT_EVALUATOR=1
opencl_route=$(printf '%s\n' "${devices[@]}" | grep -m 1 -vx host || true)

# Puts the failing driver before the route's real one.
with_failing_driver() {
    local vendors=${OCL_ICD_VENDORS:-/etc/OpenCL/vendors} real
    if [[ $opencl_route == ptx ]]; then real=libnvidia-opencl.so.1; else real=$(cat "$vendors"/pocl.icd); fi
    KILN_TEST_REAL_DRIVER=$real OCL_ICD_VENDORS=$built/libfailing_driver.so OCL_ICD_FILENAMES='' KILN_CACHE=off \
        "$built/driver_faults" "$opencl_route" "$@"
}

case_each_failed_call_of_a_driver_is_an_error() {
    [[ -z $opencl_route ]] || with_failing_driver each-call
}

case_out_of_memory_in_a_driver_empties_the_pool() {
    [[ -z $opencl_route ]] || with_failing_driver out-of-memory
}

case_out_of_memory_on_the_host_empties_the_pool() {
    ulimit -v $((2 << 20))
    "$built/long_run" crowded
}

case_no_driver_or_a_broken_one_leaves_the_host_working() {
    KILN_DEVICE=''
    unset OCL_ICD_FILENAMES
    mkdir none broken
    echo /no/such/driver.so >broken/missing.icd
    echo libm.so.6 >broken/no_driver.icd
    for folder in none broken; do OCL_ICD_VENDORS=$work/$folder prints 'host 1000 2000*' "$built/global_buffer"; done
    [[ -z $opencl_route ]] || with_failing_driver broken
}

case_a_device_is_named_in_any_case() {
    KILN_DEVICE=$' \tHoSt ' prints 'host 1000 2000*' "$built/global_buffer"
    KILN_DEVICE=cuda prints '*KILN_DEVICE: no device matches "cuda"*host:*evaluator:*' "$built/with_a_locale"
}

case_a_global_buffer_and_a_plugin_end_well() {
    for KILN_DEVICE in "${devices[@]}" evaluator; do
        output=$("$built/global_buffer")
        [[ $output == "$KILN_DEVICE 1000 2000 "*"the process is ending"* || $output == "evaluator 1000 2000 2" ]]
        output=$("$built/open_plugin" "$built/libplugin.so")
        [[ $output == "$KILN_DEVICE 1000 2000 "* ]]
    done
}

case_literals_keep_their_bits_under_a_decimal_comma() {
    localedef --inputfile de_DE --charmap ISO-8859-1 "$work/de_DE"
    for KILN_DEVICE in "${devices[@]}" evaluator; do
        LOCPATH=$work LC_NUMERIC=de_DE LC_ALL='' POCL_KERNEL_CACHE=0 \
            prints $'1,5\n1.0000001 inf -9223372036854775808 1234.5\nthe same bits' "$built/with_a_locale"
    done
}

case_every_core_works_in_small_groups() {
    [[ -n $opencl_route ]] || return 0
    for size in 1 12; do
        KILN_TEST_DEVICES=$opencl_route POCL_MAX_WORK_GROUP_SIZE=$size "$tests" --source-file='*/every_core.cpp'
    done
}

case_narrower_instructions_give_the_same_results() {
    for KILN_SIMD in avx2 sse; do
        export KILN_SIMD
        KILN_TEST_DEVICES=host KILN_TEST_SEEDS=10 "$tests" --source-file='*/every_core.cpp,*/math.cpp,*/random_kernels.cpp'
        KILN_TEST_DEVICES=host "$tests" --test-case='a long kernel*,no functor meets*,elements of more than*'
    done
    KILN_DEVICE=none prints '*host:*4 lanes*' "$built/with_a_locale"
    KILN_SIMD=neon prints '*KILN_SIMD is "neon"*' "$built/long_run" scan
}

case_a_scan_ends_with_one_thread() {
    for KILN_DEVICE in "${devices[@]}"; do
        POCL_MAX_PTHREAD_COUNT=1 POCL_CPU_MAX_CU_COUNT=1 prints 16777216 timeout 100 taskset --cpu-list 0 "$built/long_run" scan
    done
}

case_refusals_are_quick_and_small() {
    ulimit -v $((2 << 20)) -t 1
    for KILN_DEVICE in host evaluator; do
        for name in operations loops times nesting buffers overflow; do
            prints '*test cases: 1 | 1 passed*' "$tests" --test-case="refused: *$name"
        done
    done
}

case_many_launches_leave_memory_flat() {
    for KILN_DEVICE in "${devices[@]}"; do "$built/long_run" launches 200000; done
}

case_many_kernels_leave_memory_flat() {
    KILN_CACHE=off KILN_CACHE_MAX_KERNELS=16 "$built/long_run" kernels 500
    KILN_CACHE_MAX_KERNELS=many prints '*KILN_CACHE_MAX_KERNELS is "many"*' "$built/long_run" kernels 10
}

"$1"
