#!/usr/bin/env bash
# Builds a user's program together with kiln's source, and runs it: fetch.sh WORK_FOLDER
set -euo pipefail
cd "$(dirname "$0")/../../.."
work=$1

echo "With FetchContent, Clang and LLVM 19, from a repository of the working tree"
git init --quiet --bare --initial-branch=main "$work/kiln.git"
snapshot=(git --git-dir="$work/kiln.git" --work-tree=. -c user.name=test -c user.email=test@localhost)
"${snapshot[@]}" add CMakeLists.txt LICENSE README.md cmake include jit runtime
"${snapshot[@]}" commit --quiet --no-gpg-sign --message snapshot
cmake -S tests/system/package -B "$work/fetched" -G Ninja --log-level=ERROR \
    -DKILN_GIT_URL="file://$work/kiln.git" -DKILN_LLVM_VERSION=19 \
    -DCMAKE_CXX_COMPILER=clang++-19 -DCMAKE_CXX_COMPILER_LAUNCHER=ccache
cmake --build "$work/fetched" -- --quiet
KILN_DEVICE=host "$work/fetched/user"
(KILN_DEVICE=spirv "$work/fetched/user" 2>&1 || true) | grep 'this build has no route spirv'
