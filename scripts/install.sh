# Sourced by the other scripts: moves to the project's root, and installs what they need.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

apt_get() {
    local sudo=()
    ((EUID == 0)) || sudo=(sudo)
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@"
}

install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "There is no apt here. Going on, in case this system's equivalents are installed: $*"
        return
    fi
    local missing=()
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    echo "Installing with apt-get: ${missing[*]}"
    apt_get update
    apt_get install -y --no-install-recommends "${missing[@]}"
}

install_python_packages() {
    install_packages python3-venv
    [[ -x build/python/bin/pip ]] || python3 -m venv build/python
    build/python/bin/pip install --quiet --disable-pip-version-check "$@"
}

# The packages that apt knows, of those whose names match.
offered() {
    command -v apt-get >/dev/null || return 0
    [[ -n $(apt-get indextargets) ]] || apt_get update >&2
    apt-cache --names-only search "$1" | cut -d ' ' -f 1
}

# The newest LLVM for which the system has a SPIR-V translator. CMake then takes the translator's.
llvm=$(offered '^libllvmspirvlib-[0-9]+-dev$' | tr -cd '0-9\n' | sort -n | tail -n 1)

build_packages=(g++ cmake ninja-build pkg-config "llvm-$llvm-dev" "libllvmspirvlib-$llvm-dev" "libclc-$llvm" ocl-icd-opencl-dev
    libboost-dev libfmt-dev libtbb-dev libsleef-dev libxxhash-dev libhwy-dev zlib1g-dev nlohmann-json3-dev libcli11-dev libpng-dev
    libpcre2-dev)
window_packages=(libglfw3-dev libgl-dev libopengl-dev libgl1-mesa-dri)
mpi_packages=(libopenmpi-dev openmpi-bin)
dev_packages=("${build_packages[@]}" "${window_packages[@]}" ccache clang-19 doctest-dev libbenchmark-dev librandom123-dev
    libopenblas-openmp-dev libfftw3-dev libclblast-dev spirv-tools libdlpack-dev pybind11-dev python3-dev libeigen3-dev
    "${mpi_packages[@]}")
test_packages=("${dev_packages[@]}" pocl-opencl-icd clinfo jq git dpkg-dev file xvfb xauth xdotool locales libclang-rt-19-dev
    python3-numpy)
mapfile -t -O ${#test_packages[@]} test_packages < <(offered '^oclgrind$')
soak_packages=("${test_packages[@]}" llvm-19-dev)
mapfile -t -O ${#soak_packages[@]} soak_packages < <(offered '^rocm-device-libs(-[0-9]+)?$' | tail -n 1)

# LLVM's libraries have no instrumentation, so they would not lift the poison of the allocators in its headers. They
# also give a thread a signal stack of their own, which the sanitizer would try to free.
asan_options=allow_user_poisoning=0:use_sigaltstack=0

conda=$(command -v micromamba || command -v mamba || command -v conda || true)

# Two PoCLs in one process hide each other's devices, so this makes a list of drivers in the folder given: NVIDIA's if
# there is a GPU, and PoCL 7.1 if it can be installed, or else the system's if that takes SPIR-V. It sets `routes`.
choose_drivers() {
    export OCL_ICD_VENDORS=$1
    unset OCL_ICD_FILENAMES
    mkdir -p "$OCL_ICD_VENDORS"
    routes=(host)
    # The suites pass on PoCL 6 only so. docs/testing.md has its faults.
    [[ $(OCL_ICD_VENDORS=/etc/OpenCL/vendors/pocl.icd clinfo --raw --prop DRIVER_VERSION 2>&1) != *\ 6.* ]] ||
        export POCL_WORK_GROUP_METHOD=cbs
    if nvidia-smi >/dev/null 2>&1; then
        echo libnvidia-opencl.so.1 >"$OCL_ICD_VENDORS/nvidia.icd"
        routes+=(cuda ptx)
    fi
    if [[ -z $conda ]]; then
        [[ $(OCL_ICD_VENDORS=/etc/OpenCL/vendors/pocl.icd clinfo --raw --prop IL_VERSION 2>&1) == *SPIR-V* ]] || return 0
        cp /etc/OpenCL/vendors/pocl.icd "$OCL_ICD_VENDORS"
        routes+=(spirv)
        return 0
    fi
    local pocl=${XDG_CACHE_HOME:-$HOME/.cache}/kiln/pocl-7.1
    if [[ ! -f $pocl/etc/OpenCL/vendors/pocl.icd ]]; then
        echo "Installing PoCL 7.1 from conda-forge (420 MB) in $pocl"
        "$conda" create --yes --quiet --prefix "$pocl" --override-channels --channel conda-forge pocl-cpu=7.1
    fi
    cp "$pocl/etc/OpenCL/vendors/pocl.icd" "$OCL_ICD_VENDORS"
    routes+=(spirv)
}

# sanitized_build PRESET [CMAKE_FLAGS...]
sanitized_build() {
    cmake --preset "$@" --log-level=WARNING
    local programs=(kiln_tests)
    [[ $1 != asan ]] || programs+=(fuzz_readers)
    cmake --build --preset "$1" --target "${programs[@]}" -- --quiet
}

# sanitized_tests PRESET [CTEST_FLAGS...]
sanitized_tests() {
    KILN_TEST_WITHOUT_EVALUATOR=1 ctest --test-dir "build/$1" --parallel "$(nproc)" --output-on-failure \
        --label-regex 'suite|fuzz' "${@:2}"
}
