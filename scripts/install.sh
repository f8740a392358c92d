# Sourced by the other scripts: moves to the project's root, and installs what they need.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

build_packages=(g++ cmake ninja-build pkg-config llvm-15-dev libllvmspirvlib-15-dev libclc-15 ocl-icd-opencl-dev
    libboost-dev libfmt-dev libtbb-dev libsleef-dev libxxhash-dev libhwy-dev zlib1g-dev nlohmann-json3-dev libcli11-dev libpng-dev)
window_packages=(libglfw3-dev libgl-dev libgl1-mesa-dri)
dev_packages=("${build_packages[@]}" "${window_packages[@]}" ccache clang-19 doctest-dev libbenchmark-dev librandom123-dev
    libopenblas-openmp-dev libclblast-dev spirv-tools)
test_packages=("${dev_packages[@]}" pocl-opencl-icd oclgrind llvm-19-dev jq git dpkg-dev file xvfb xauth xdotool locales libclang-rt-19-dev)

install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "There is no apt here. Going on, in case this system's equivalents are installed: $*"
        return
    fi
    local missing=() sudo=()
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    ((EUID == 0)) || sudo=(sudo)
    echo "Installing with ${sudo[*]:+sudo }apt-get: ${missing[*]}"
    "${sudo[@]}" apt-get update -qq
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}
