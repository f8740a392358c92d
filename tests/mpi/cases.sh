#!/usr/bin/env bash
# cases.sh CASE KILN_MPI_TESTS FOLDER_OF_THE_EXAMPLES
tests=$2 examples=$3
source "$(dirname "$0")/../support/prints.sh"
opencl_route=$(printf '%s\n' "${devices[@]}" | grep -m 1 -vxE 'host|cuda' || true)
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

on_ranks() { mpirun --oversubscribe --bind-to none -n "$@"; }

case_three_ranks() {
    for KILN_DEVICE in "${devices[@]}"; do on_ranks 3 "$tests"; done
}

case_one_two_and_four_ranks() {
    for KILN_DEVICE in "${devices[@]}"; do
        for ranks in 2 1 4; do on_ranks $ranks "$tests"; done
    done
}

case_the_evaluator_finds_no_race_or_stray_access() {
    KILN_DEVICE=evaluator on_ranks 3 "$tests"
}

case_two_devices_on_one_machine() {
    [[ $opencl_route == spirv || $opencl_route == source ]] || return 0
    KILN_DEVICE=$opencl_route POCL_DEVICES='pthread pthread' KILN_TEST_ALIKE_DEVICES=2 \
        on_ranks 3 "$tests" --test-case='ranks on one machine*,blocks are even*,stencils*,a reduction keeps*,a kernel that fails*'
}

case_ranks_share_a_disk_cache() {
    on_ranks 4 "$tests" --test-case='scans*,sorts*'
    entries=$(stat -c '%n %i' cache/*)
    [[ $entries != *.tmp* ]]
    on_ranks 4 "$tests" --test-case='scans*,sorts*'
    prints "$entries" stat -c '%n %i' cache/*
}

case_examples() {
    for device in "${devices[@]}"; do
        for ranks in 1 3; do
            prints '*agrees with plain C++*' on_ranks $ranks "$examples/mpi_pi" --device "$device" --check --samples 20001
            POCL_WORK_GROUP_METHOD=loopvec prints '*velocities: agrees with plain C++*' on_ranks $ranks "$examples/mpi_nbody" --device "$device" --check --bodies 131 --steps 2
        done
    done
}

case_the_lesson() {
    for KILN_DEVICE in host evaluator; do
        for ranks in 2 3; do on_ranks $ranks "$examples/11_ranks" | grep 'ok: the ranks get the bits'; done
    done
}

case_the_same_examples_on_ranks() {
    heat=(--device host --side 37 --steps 3 --check)
    on_one_device=$("$examples/heat" "${heat[@]}")
    for ranks in 1 2 3 4; do
        prints "$on_one_device" on_ranks $ranks "$examples/mpi_heat" "${heat[@]}"
        prints '*agrees with plain C++*' on_ranks $ranks "$examples/mpi_conjugate_gradient" --device host --side 30 --check
    done
}

"$1"
