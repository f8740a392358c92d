#!/usr/bin/env bash
# cases.sh CASE FOLDER_OF_THE_PROGRAMS KILN_TESTS
built=$2 tests=$3
source "$(dirname "$0")/../../support/prints.sh"
export KILN_TEST_WITHOUT_EVALUATOR=1
opencl_route=$(printf '%s\n' "${devices[@]}" | grep -m 1 -vxE 'host|cuda' || true)

has_pocl_7() { [[ $opencl_route == spirv && $(clinfo --raw --prop DRIVER_VERSION) != *\ [3-6].* ]]; }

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

with_stand_in_cuda() { LD_LIBRARY_PATH=$built/stand_in KILN_CACHE=off OCL_ICD_VENDORS=$work OCL_ICD_FILENAMES='' "$@"; }

case_each_failed_call_of_cuda_is_an_error() {
    with_stand_in_cuda "$built/cuda_faults" each-call
    KILN_TEST_LACKS=pools with_stand_in_cuda "$built/cuda_faults" each-call
}

case_cuda_is_the_default_and_says_when_its_context_is_ruined() {
    KILN_DEVICE='' with_stand_in_cuda prints 'cuda *used an illegal address, which ruins the CUDA context*' "$built/cuda_faults" illegal-address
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
    export CUDA_VISIBLE_DEVICES=''
    unset OCL_ICD_FILENAMES
    mkdir none broken
    echo /no/such/driver.so >broken/missing.icd
    echo libm.so.6 >broken/no_driver.icd
    for folder in none broken; do OCL_ICD_VENDORS=$work/$folder prints 'host 1000 2000*' "$built/global_buffer"; done
    [[ -z $opencl_route ]] || with_failing_driver broken
}

case_a_forked_child_ends_and_is_refused_the_driver() {
    for KILN_DEVICE in "${devices[@]}"; do
        [[ $KILN_DEVICE == host ]] && second='count 4194304' || second='*made by fork()*'
        prints $'status 0\n'"$second"$' status 0\nhost 5 status 0\nparent 4194304' "$built/surroundings" fork
    done
}

case_only_a_use_of_pocl_changes_the_environment() {
    unset POCL_PREGION_VALUE_REMAT
    prints 'unset unset ' "$built/surroundings" environment
    ! has_pocl_7 || KILN_DEVICE=spirv prints 'unset set ' "$built/surroundings" environment
}

case_traps_that_are_set_first_reach_no_kernel() {
    for KILN_DEVICE in "${devices[@]}"; do prints 4194304 "$built/surroundings" traps; done
}

case_queued_copies_leave_memory_flat() {
    for KILN_DEVICE in "${devices[@]}"; do prints 'flat *' "$built/surroundings" copies; done
}

# The failing driver hides what LACKS names from kiln, and refuses its use.
on_a_device_that_lacks() {
    [[ -n $opencl_route && $opencl_route != ptx ]] || return 0
    KILN_TEST_LACKS=$1 KILN_TEST_REAL_DRIVER=$(cat "${OCL_ICD_VENDORS:-/etc/OpenCL/vendors}"/pocl.icd) \
        OCL_ICD_VENDORS=$built/libfailing_driver.so OCL_ICD_FILENAMES='' KILN_TEST_DEVICES=$opencl_route "${@:2}"
}

# PoCL's usual way to compile barriers never ends on a GPU's reduce, and version 3.1 has no other.
every_core_on_a_gpu_that_lacks() {
    [[ $opencl_route == spirv ]] || return 0
    POCL_WORK_GROUP_METHOD=cbs on_a_device_that_lacks "$1" "$tests" --source-file='*/every_core.cpp'
}

case_a_device_without_wide_atomics_or_exact_division_gets_the_result() {
    on_a_device_that_lacks 'wide-atomics exact-division' "$tests" --test-case='wide bins*,the quotient of an exact*,a scatter_reduce keeps*'
}

case_kernels_with_a_lower_limit_than_the_device_get_smaller_groups() {
    every_core_on_a_gpu_that_lacks large-groups
}

case_a_gpu_without_subgroups_runs_every_core() {
    every_core_on_a_gpu_that_lacks a-cpus-type
}

# PoCL's subgroups are right where all of a group's take the same way.
case_a_device_with_subgroups_of_a_fixed_width_uses_them() {
    has_pocl_7 || return 0
    for opencl_route in spirv source; do
        KILN_DUMP=$work/dump POCL_WORK_GROUP_METHOD=cbs on_a_device_that_lacks pocls-name "$tests" --test-case='shuffles and ballots*,subgroups fill*'
    done
    grep -q 'sub_group_shuffle' dump/*.cl
    for module in dump/*.spv; do spirv-val "$module"; spirv-dis "$module"; done >all
    grep -q OpGroupNonUniformShuffle all
}

case_source_orders_its_atomics_where_a_device_reports_that() {
    [[ $opencl_route == source ]] || return 0
    local ticket=("$tests" --test-case='the group that takes the last ticket*')
    KILN_DUMP=$work/with on_a_device_that_lacks nothing "${ticket[@]}"
    KILN_DUMP=$work/without on_a_device_that_lacks orders "${ticket[@]}"
    grep -q 'atomic_load_explicit.*memory_order_acquire, memory_scope_device' with/*.cl
    [[ $(cat without/*.cl | grep -c memory_order) == 0 ]]
    on_a_device_that_lacks 'orders a-cpus-type' prints '*releases between groups*SUCCESS!' "${ticket[@]}" --success
}

case_spirv_names_only_the_orders_and_scopes_that_a_device_reports() {
    [[ $opencl_route == spirv ]] || return 0
    KILN_DUMP=$work/dump on_a_device_that_lacks orders "$tests" --source-file='*/locks.cpp'
    for module in dump/*.spv; do spirv-dis "$module"; done >all
    grep -q OpMemoryBarrier all && grep -q OpControlBarrier all
    # Scope 1 is the device, and a relaxed operation has the semantics 0.
    [[ $(grep -cE 'OpMemoryBarrier %uint_1 |Op(Atomic|Control).*%uint_784|OpAtomic.*%uint_7[67][0-9]' all) == 0 ]]
}

case_a_driver_that_is_known_to_be_wrong_is_chosen_only_by_name() {
    [[ -n $opencl_route && $opencl_route != ptx ]] || return 0
    CUDA_VISIBLE_DEVICES='' KILN_DEVICE='' on_a_device_that_lacks a-good-name prints 'host 1000 2000*' "$built/global_buffer"
    KILN_DEVICE=$opencl_route on_a_device_that_lacks a-good-name prints '*llvmpipe (only by name)*' "$built/with_a_locale"
}

case_pocl_without_a_linker_is_refused() {
    [[ -n $opencl_route && $opencl_route != ptx ]] || return 0
    KILN_DEVICE=$opencl_route prints '*PoCL needs the linker ld*' env PATH="$work" "$built/with_a_locale"
}

case_the_host_is_refused_under_oclgrind() {
    KILN_DEVICE=host KILN_CACHE=off prints '*under oclgrind only its own device*' oclgrind "$built/with_a_locale"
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

with_instructions() {
    export KILN_SIMD=$1
    KILN_TEST_DEVICES=host KILN_TEST_SEEDS=10 "$tests" --source-file='*/every_core.cpp,*/math.cpp,*/random_kernels.cpp'
    KILN_TEST_DEVICES=host "$tests" --test-case='a long kernel*,no functor meets*,elements of more than*'
}

case_avx_gives_the_same_results() {
    with_instructions avx2
}

case_sse_gives_the_same_results() {
    with_instructions sse
}

case_narrower_instructions_can_be_asked_for() {
    export KILN_SIMD=sse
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
