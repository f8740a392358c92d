#!/usr/bin/env bash
# Writes the pages' blocks of C++, CUDA C++ and OpenCL C to files: extract.sh FOLDER PAGE...
set -euo pipefail
rm -rf "$1"
mkdir -p "$1"
awk -v folder="$1" '
    BEGIN { suffix["cpp"] = "inc"; suffix["cuda"] = "cu"; suffix["c"] = "cl" }
    /^ *```/ && is_inside { is_inside = 0; file = ""; next }
    /^ *```/ {
        is_inside = 1
        language = substr($1, 4)
        if (language ~ /^(sh|cmake|text|d|hlsl)$/) next
        if (!(language in suffix)) {
            print FILENAME ":" FNR ": a block must name its language, which for C++ is cpp" >"/dev/stderr"
            exit 1
        }
        page = FILENAME
        gsub(/^.*\/|\.md$/, "", page)
        file = folder "/" page "_" ++count[page, language] "." suffix[language]
        print "#line " FNR + 1 " \"" FILENAME "\"" >file
        next
    }
    file { print >file }
' "${@:2}"
