#!/usr/bin/env bash
# The disk cache, bundles, the profile and the command: cases.sh CASE USER_PROGRAM KILN_COMMAND LIBRARY
user=$2 kiln=$3 library=$4
here=$(cd "$(dirname "$0")" && pwd)
source "$here/../../support/prints.sh"

case_second_run_compiles_nothing() {
    for KILN_DEVICE in "${devices[@]}"; do
        prints '2 4950 compiles 2 hits 0' "$user" add=1 sum
        prints '2 4950 compiles 0 hits 2' "$user" add=1 sum
        KILN_CACHE=off prints '2 compiles 1 hits 0' "$user" add=1
    done
    prints 700 stat -c %a cache
}

case_tuned_plan_is_remembered_under_its_name() {
    prints 'tuning ../a: 1 of 2*: no*2 of 2*ms*the best is groups of 64*64 measured*' "$user" tune=../a
    prints '64 remembered*' "$user" tune=../a
    prints '*64 measured*' "$user" tune=b
    KILN_DEVICE=evaluator prints '*64 measured*' "$user" tune=b
    truncate -s -1 cache/*.kiln
    prints '*64 measured*' "$user" tune=b
}

case_driver_without_a_cache_gets_its_binary_back() {
    KILN_DEVICE=source:oclgrind
    prints '2 compiles 1 hits 0' oclgrind "$user" add=1
    prints '' grep -l __kernel cache/*.kiln
    prints '2 compiles 0 hits 1' oclgrind "$user" add=1
}

case_cache_is_never_stale_and_remembers_what_changed() {
    prints '2 compiles 1 hits 0' "$user" add=1
    prints '3 compiles 1 hits 0' "$user" add=2
    prints '10 8 compiles 0 hits 1' "$user" add=9 add=7
    prints '-2 compiles 1 hits 0' "$user" negate=1
}

case_another_build_of_the_library_has_its_own_entries() {
    "$user" add=1
    printf '\4\0\0\0\24\0\0\0\3\0\0\0GNU\0%s' 01234567890123456789 >note
    objcopy --update-section .note.gnu.build-id=note "$library" libkiln.so.0
    LD_PRELOAD=$work/libkiln.so.0 prints '2 compiles 1 hits 0' "$user" add=1
}

case_damaged_cache_costs_a_compilation() {
    "$user" negate=1
    mv cache/*.kiln foreign
    "$user" add=1
    entry=$(echo cache/*.kiln)
    for damage in 'truncate -s 0' 'truncate -s -1' 'sed -i s/ELF/FLE/' 'cp foreign' 'cp /proc/version'; do
        $damage "$entry"
        prints '2 compiles 1 hits 0' "$user" add=1
        prints '2 compiles 0 hits 1' "$user" add=1
    done
}

case_unusable_cache_costs_a_compilation() {
    KILN_CACHE_DIR=/dev/null/cache prints '2 compiles 1 hits 0' "$user" add=1
    KILN_CACHE_DIR=/proc/self prints '2 compiles 1 hits 0' "$user" add=1
    # As on a full disk, a file can be made but not filled.
    prints '2 compiles 1 hits 0' bash -c "trap '' XFSZ; ulimit -f 0; exec '$user' add=1"
    prints '' ls cache
    "$user" add=1
    chmod o+w cache
    prints '2 compiles 1 hits 0' "$user" add=1
    prints '*another user can write*' "$kiln" cache
    KILN_CACHE=maybe prints 'error: *KILN_CACHE is "maybe"*' "$user" add=1
    KILN_CACHE_MAX_MB=-1 prints 'error: *KILN_CACHE_MAX_MB is "-1"*' "$user" add=1
}

case_eight_processes_share_a_cold_cache() {
    for k in {1..8}; do "$user" add=1 sum >"out$k" & done
    wait
    for k in {1..8}; do prints '2 4950 compiles*' cat "out$k"; done
    prints '2 4950 compiles 0 hits 2' "$user" add=1 sum
}

case_cache_drops_what_was_used_longest_ago_and_nothing_else() {
    "$user" add=1
    touch -d '3 days ago' cache/*.kiln
    old=cache/$(printf %032d 1).kiln recent=cache/$(printf %032d 2).kiln
    truncate -s 600K "$old" "$recent" cache/notes.kiln
    touch -d '2 days ago' "$old" cache/notes.kiln
    touch -d '1 day ago' "$recent"
    KILN_CACHE_MAX_MB=1 prints '2 -2 compiles 1 hits 1' "$user" add=1 negate=1
    [[ ! -e $old && -e $recent ]]
    prints "$work/cache: 3 entries, 0.6 of 256 MB" "$kiln" cache size
    prints '*: 0 entries*' "$kiln" cache clear
    prints notes.kiln ls cache
    KILN_CACHE_DIR='' XDG_CACHE_HOME=$work/xdg prints "$work/xdg/kiln/kernels: 0 entries*" "$kiln" cache
}

case_bundle_compiles_nothing_or_says_why() {
    export KILN_CACHE=off
    for KILN_DEVICE in "${devices[@]}"; do
        "$user" add=1 sum save=bundle
        prints '2 4950 compiles 0 hits 2' "$user" load=bundle add=1 sum
        prints '3 compiles 1 hits 0*other numbers compiled in' "$user" load=bundle add=2
        prints '-2 compiles 1 hits 0*other operations*' "$user" load=bundle negate=1
    done
    "$user" add=1 save=bundle
    prints '4950 compiles 1 hits 0*no bundle has it' "$user" load=bundle sum
}

case_bundle_for_nvidia_needs_no_gpu() {
    export KILN_CACHE=off
    KILN_DEVICE=evaluator "$user" add=1 sum save-ptx=bundle
    prints '2 4950 compiles 0 hits 2' "$user" nvidia load=bundle add=1 sum
    prints '2 compiles 1 hits 0*has it for ptx*this device needs host*' "$user" load=bundle add=1
    for route in cuda ptx; do
        [[ ${devices[*]} != *$route* ]] || KILN_DEVICE=$route prints '2 4950 compiles 0 hits 2' "$user" load=bundle add=1 sum
    done
    prints '2 error: *no kernel has run on ptx or the evaluator*' "$user" add=1 save-ptx=bundle
}

case_bundle_of_the_first_format_opens() {
    KILN_CACHE=off prints '2 compiles 0 hits 1' "$user" nvidia "load=$here/version_1.kiln" add=1
}

case_damaged_bundle_is_an_error() {
    "$user" add=1 save=bundle
    prints 'kiln bundle 1' head -1 bundle
    head -c -1 bundle >short
    sed '1s/1/2/' bundle >later
    prints 'error: *cannot load "short": it is damaged*' "$user" load=short
    prints 'error: *format is version 2*' "$user" load=later
    truncate -s 2G huge
    prints 'error: *larger than the limit*' "$user" load=huge
    prints 'error: *no bundle of kiln*' "$user" "load=$here/cases.sh"
    prints 'error: *cannot load "missing": No such file*' "$user" load=missing
    prints '2 error: *cannot write "missing/bundle": No such file*' "$user" add=1 save=missing/bundle
}

case_profile_is_a_chrome_trace() {
    for KILN_DEVICE in "${devices[@]}"; do
        KILN_PROFILE=profile.json "$user" add=1 sum
        prints '\["compile","copy","launch","trace"\]' jq -c '[.[] | select(.ph == "X" and .dur > 0) | .cat] | unique' profile.json
        prints '2' jq '[.[] | select(.cat == "launch")] | length' profile.json
        prints 'true' jq '[.[] | select(.ph == "X")] | (map(select(.cat == "launch"))[0].ts > map(select(.cat == "compile"))[0].ts)' profile.json
    done
    KILN_PROFILE=missing/profile.json prints 'error: *KILN_PROFILE: cannot write*' "$user" add=1
}

case_a_name_stays_text() {
    for KILN_DEVICE in "${devices[@]}"; do
        KILN_DUMP=dump KILN_PROFILE=profile.json prints '2 compiles 1 hits 0' "$user" odd-name
        prints $'kernel (.. "%s" {} \n\\\\ �.cpp:7)' jq -r '.[] | select(.cat == "launch").name' profile.json
    done
    prints '' find . -type f -regextype egrep ! -regex './(profile.json|cache/[0-9a-f]+.kiln|dump/[-0-9a-z.]+)'
}

case_command_lists_and_tries_the_devices() {
    "$kiln" doctor
    for device in evaluator "${devices[@]}"; do
        prints "*$device*groups of up to*" "$kiln" devices
        prints "*$device*: works*" "$kiln" doctor
    done
    mkdir no_drivers
    CUDA_VISIBLE_DEVICES='' OCL_ICD_VENDORS=$work/no_drivers prints '*host:*(the default)*unusable: No OpenCL driver is registered*' "$kiln" devices
    OCL_ICD_VENDORS=$work/no_drivers prints '*install pocl-opencl-icd*' "$kiln" doctor
    KILN_DUMP=/dev/null/dump prints 'host:*FAILS: *KILN_DUMP*' "$kiln" doctor
    prints '*Usage*devices*doctor*cache*' "$kiln" divices
}

case_command_names_the_cpu_and_shows_its_speed() {
    mkdir no_drivers
    export OCL_ICD_VENDORS=$work/no_drivers OCL_ICD_FILENAMES=''
    model=$(sed -n '1,/^$/s/^model name[^:]*: *//p' /proc/cpuinfo)
    prints "host:$model*lanes*" "$kiln" devices
    prints 'host:*works*GB/s*map*%*sum*%*scan*%*copy_if*%*histogram*%*sort*%*sort of pairs*%*' "$kiln" doctor --speed
}

case_library_exports_only_its_own_symbols() {
    nm --dynamic --defined-only --demangle --format=just-symbols "$library" >symbols
    grep -q '^kiln::find_device' symbols
    prints '' grep -vE '(^|[ &*])kiln::' symbols
}

"$1"
