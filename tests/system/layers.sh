#!/usr/bin/env bash
# scripts/layers passes the source, and refuses each kind of mistake in a copy of it: layers.sh ROOT
root=$1
source "$(dirname "$0")/../support/prints.sh"

"$root/scripts/layers"
cp -r "$root"/{include,jit,runtime} .

refuses() {
    echo "$2" >"$1"
    prints "*$1*" "$root/scripts/layers" .
    if "$root/scripts/layers" . >/dev/null; then exit 1; fi
    rm "$1"
}
refuses jit/tree/mistake.cpp '#include "runtime/core/backend.hpp"'
refuses jit/lower/mistake.cpp '#include <kiln/runtime/device.hpp>'
refuses jit/targets/ptx/mistake.cpp '#include "jit/targets/host/host.hpp"'
refuses runtime/core/mistake.cpp '#include "runtime/cache/cache.hpp"'
refuses runtime/algorithm/cores/mistake.cpp '#include "runtime/algorithm/replay.hpp"'
refuses runtime/algorithm/cores/mistake.cpp 'bool is_fast = route == Route::ptx;'
refuses runtime/algorithm/mistake.cpp '#include "runtime/drivers/host/vqsort.hpp"'
refuses runtime/core/mistake.cpp '#include <CL/cl.h>'
refuses include/kiln/array/mistake.hpp '#include <filesystem>'
refuses include/kiln/array/mistake.hpp '#include "jit/tree/tree.hpp"'
