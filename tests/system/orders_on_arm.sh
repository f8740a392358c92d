#!/usr/bin/env bash
# Reads the instructions that order memory in the kernels of jit/orders.cpp: orders_on_arm.sh COMMAND_THAT_RUNS_KILN_TESTS...
tests=("$@")
source "$(dirname "$0")/../support/prints.sh"

# "cbnz wzr" would be a test of an exclusive store that cannot see it fail.
ordering_instructions() {
    rm -rf dump
    KILN_DUMP=$work/dump "${tests[@]}" --test-case="order: $1" >/dev/null || return
    aarch64-linux-gnu-objdump --disassemble --no-show-raw-insn dump/*.o | cut -s -f 2,3 |
        grep -oE '^(ld(ar|a?xr)|st(lr|l?xr|np)|dmb.ish(ld|st)?|cbnz.wzr)\b' | sort -u | xargs
}

prints 'stlr' ordering_instructions 'a store that releases'
prints 'ldar' ordering_instructions 'a load that acquires'
prints 'ldxr stxr' ordering_instructions 'a relaxed addition'
prints 'ldaxr stxr' ordering_instructions 'an exchange that acquires'
prints 'ldxr stlxr' ordering_instructions 'a floating addition that releases'
prints 'ldaxr stlxr' ordering_instructions 'a comparing exchange that does both'
prints 'dmb ish' ordering_instructions 'a fence'
prints 'dmb ish stnp' ordering_instructions 'streaming stores'
