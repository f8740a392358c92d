#!/usr/bin/env bash
# Builds a user's program against kiln in each way that there is, and runs it: check.sh WORK_FOLDER ROUTES...
set -euo pipefail
cd "$(dirname "$0")/../../.."
work=$1

build_user() {
    cmake -S tests/system/package -B "$work/$1" -G Ninja --log-level=ERROR "${@:2}"
    cmake --build "$work/$1" -- --quiet
}

echo "A user's project, with find_package"
cmake --install build/dev --prefix "$work/prefix" >/dev/null
build_user installed -DCMAKE_PREFIX_PATH="$work/prefix"
for route in "${@:2}"; do KILN_DEVICE=$route POCL_KERNEL_CACHE=0 "$work/installed/user"; done
KILN_DEVICE=host mpirun --allow-run-as-root --oversubscribe -n 2 "$work/installed/mpi_user"
if readelf --dynamic "$work"/prefix/lib*/libkiln.so | grep libmpi; then exit 1; fi

echo "With pkg-config, from the Debian package"
cpack --config build/dev/CPackConfig.cmake -B "$work/deb" >/dev/null
dpkg-deb --field "$work"/deb/kiln_*.deb Depends | grep 'libboost-dev.*libllvm'
dpkg-deb --extract "$work"/deb/kiln_*.deb "$work/root"
"$work/root/usr/bin/kiln" --version
export PKG_CONFIG_PATH=$(dirname "$(find "$work/root" -name kiln.pc)")
g++ -std=c++20 tests/system/package/user.cpp $(pkg-config --cflags --libs kiln) -o "$work/root/user"
LD_LIBRARY_PATH=$(pkg-config --variable=libdir kiln) KILN_DEVICE=host "$work/root/user"

echo "With FetchContent, Clang and LLVM 19, from a repository of the working tree"
git init --quiet --bare --initial-branch=main "$work/kiln.git"
snapshot=(git --git-dir="$work/kiln.git" --work-tree=. -c user.name=test -c user.email=test@localhost)
"${snapshot[@]}" add CMakeLists.txt LICENSE README.md cmake include jit runtime
"${snapshot[@]}" commit --quiet --no-gpg-sign --message snapshot
build_user fetched -DKILN_GIT_URL="file://$work/kiln.git" -DKILN_LLVM_VERSION=19 \
    -DCMAKE_CXX_COMPILER=clang++-19 -DCMAKE_CXX_COMPILER_LAUNCHER=ccache
KILN_DEVICE=host "$work/fetched/user"
(KILN_DEVICE=spirv "$work/fetched/user" 2>&1 || true) | grep 'this build has no route spirv'
