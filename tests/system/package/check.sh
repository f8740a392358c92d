#!/usr/bin/env bash
# Builds a user's program against an installed kiln, and runs it: check.sh WORK_FOLDER ROUTES...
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
