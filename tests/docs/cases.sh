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

case_the_report_fills_a_table_for_each_pattern() {
    jq -n '[{group: "gpu/sorts", work: "GPU, sort", peer: "cub::Sort", kiln_seconds: 0.0048, ratio: 1.333, machine: "A"},
            ({ratio: (0.5, 8)} + {group: "cpu/products/float", work: "any", peer: "BLAS", kiln_seconds: 1, machine: "B"})]' >runs.json
    printf '%s\n' '<!-- figures: sort|float -->' '' '| old |' '' 'Text.' >page.md
    /usr/bin/python3 -B "$root/bench/report.py" page.md runs.json
    diff page.md - <<'END'
<!-- figures: sort|float -->

| work | peer | A | B |
| --- | --- | --- | --- |
| sort | CUB | **1.33** (4.8 ms) |  |
| float, 2 shapes | BLAS |  | **2.00** (least 0.50) |

Text.
END
    echo '<!-- figures: nothing -->' >page.md
    prints '*no figure matches nothing*' /usr/bin/python3 -B "$root/bench/report.py" page.md runs.json
}

"$1"
