#include "jit/targets/target.hpp"

#include "jit/targets/host/host.hpp"
#include "jit/targets/ptx/ptx.hpp"
#include "jit/targets/source/source.hpp"
#include "jit/targets/spirv/spirv.hpp"

#include <fmt/core.h>
#include <xxhash.h>

namespace kiln {

std::string_view to_string(Route route) {
    switch (route) {
    case Route::host: return "host";
    case Route::spirv: return "spirv";
    case Route::ptx: return "ptx";
    case Route::source: return "source";
    default: return "evaluator";
    }
}

namespace detail {
namespace {

/// Raise this when stored code would be called wrongly, or a tree's numbers come to mean something else. Bundles from
/// before then still open, and their kernels are passed over.
constexpr int convention = 2;

}  // namespace

std::string HostCompiler::target() const {
    const std::string& features = host_cpu().features;
    return fmt::format("host (convention {}, {} lanes, CPU features {:016x})", convention, lanes_,
                       XXH3_64bits(features.data(), features.size()));
}

Code HostCompiler::compile(const KernelSource& kernel) const {
    return compile_for_host(kernel, lanes_for(kernel, lanes_));
}

const OpenClCompiler& OpenClCompiler::for_any_nvidia_gpu() {
    static const auto* const compiler = new OpenClCompiler(Route::ptx, ptx_max_parameters, oldest_compute_capability);
    return *compiler;
}

// The compute capability is left out: a driver refuses PTX that is too new for its card.
std::string OpenClCompiler::target() const {
    const MemoryModel& memory = driver_.memory;
    std::string traits;
    if (route_ != Route::ptx && driver_.division == ExactDivision::by_driver) traits += ", exact division";
    if (route_ != Route::ptx && driver_.division == ExactDivision::impossible) traits += ", inexact division";
    if (route_ == Route::spirv && memory != MemoryModel{})
        traits += fmt::format(", memory model {:d}{:d}{:d}", memory.is_opencl_1, memory.has_ordered_atomics,
                              memory.has_device_fences);
    return fmt::format("{} (convention {}, {} parameters{})", to_string(route_), convention, max_parameters_, traits);
}

Code OpenClCompiler::compile(const KernelSource& kernel) const {
    const OpenClAbi abi(kernel, route_, max_parameters_);
    if (route_ == Route::ptx) return {compile_to_ptx(kernel, abi, compute_capability_)};
    if (route_ == Route::source) return {compile_to_source(kernel, abi, driver_)};
    return {compile_to_spirv(kernel, abi, driver_)};
}

}  // namespace detail
}  // namespace kiln
