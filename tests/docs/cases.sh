#!/usr/bin/env bash
# cases.sh CASE ROOT
root=$2
source "$(dirname "$0")/../support/prints.sh"
extract=$root/tests/docs/extract.sh

not_included() {
    "$extract" blocks "$@"
    for block in blocks/*.inc; do
        grep -rqxF "#include \"${block#*/}\"" "$root/tests/docs" --include='*.cpp' || echo "${block#*/} is in no test"
    done
}

case_each_block_of_cpp_is_in_a_test() {
    prints '' not_included "$root/README.md" "$root"/docs/*.md
    printf '```cpp\nint x;\n```\n' >new.md
    prints 'new_1.inc is in no test' not_included new.md
    printf '```c++\nint x;\n```\n' >new.md
    prints 'new.md:1: a block must name its language*' "$extract" blocks new.md
}

case_the_blocks_in_other_languages_compile() {
    "$extract" blocks "$root"/docs/*.md
    clang-19 -fsyntax-only blocks/*.cl
    if command -v nvcc; then nvcc -ptx blocks/*.cu; fi
}

"$1"
