#!/usr/bin/env bash
# Reads the instructions that order memory in the kernels of jit/orders.cpp: orders_on_arm.sh COMMAND_THAT_RUNS_KILN_TESTS...
tests=("$@")
source "$(dirname "$0")/../support/prints.sh"

ordering_instructions() {
    rm -rf dump
    KILN_DUMP=$work/dump "${tests[@]}" --test-case="order: $1" >/dev/null || return
    aarch64-linux-gnu-objdump --disassemble --no-show-raw-insn dump/*.o | cut -s -f 2,3 |
        grep -oE '^(ld(ar|a?xr)|st(lr|l?xr|np)|dmb.ish(ld|st)?|ret)\b' | uniq | xargs
}

prints 'stlr ret' ordering_instructions 'a store that releases'
prints 'ldar ret' ordering_instructions 'a load that acquires'
prints 'ldxr stxr ret' ordering_instructions 'a relaxed addition'
prints 'ldaxr stxr ret' ordering_instructions 'an exchange that acquires'
prints 'ldxr stlxr ret' ordering_instructions 'a floating addition that releases'
prints 'ldaxr stlxr ret' ordering_instructions 'a comparing exchange that does both'
prints 'dmb ish ret' ordering_instructions 'a fence'
prints 'stnp dmb ish ret' ordering_instructions 'streaming stores'
