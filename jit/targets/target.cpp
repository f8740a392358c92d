#include "jit/targets/target.hpp"

#include "jit/targets/host/host.hpp"
#include "jit/targets/ptx/ptx.hpp"
#include "jit/targets/source/source.hpp"
#include "jit/targets/spirv/spirv.hpp"

#include <fmt/core.h>
#include <xxhash.h>

namespace kiln::detail {
namespace {

/// Raise this when stored code would be called wrongly, or a tree's numbers come to mean something else. Bundles from
/// before then still open, and their kernels are passed over.
constexpr int convention_version = 2;

std::string describe(ExactDivision division) {
    if (division == ExactDivision::through_double) return {};
    return division == ExactDivision::by_driver ? ", exact division" : ", inexact division";
}

std::string describe(const MemoryModel& memory) {
    if (memory == MemoryModel{}) return {};
    return fmt::format(", memory model {:d}{:d}{:d}", memory.is_opencl_1, memory.has_ordered_atomics,
                       memory.has_device_fences);
}

std::string describe_language(const TargetFeatures& features) {
    return features.language == 1 ? "" : fmt::format(", OpenCL C {}{}", features.language, describe(features.memory));
}

}  // namespace

Target Target::narrowed_to(const Tree& tree) const {
    Target narrowed = *this;
    if (has_opencl_subgroups() && !uses_subgroups(tree)) narrowed.subgroup_size = 1;
    if (features.language > 1 && !narrowed.has_opencl_subgroups() &&
        !(features.memory.orders_the_device() && orders_between_groups(tree)))
        narrowed.features.language = 1;
    return narrowed;
}

std::string name_of(const Target& target) {
    const auto with_parameters = [&](const char* format, const std::string& features) {
        const std::string lanes = target.has_opencl_subgroups() ? fmt::format(", {} lanes", target.subgroup_size) : "";
        return fmt::format("{} (convention {}, {} parameters{}{})", format, convention_version,
                           target.convention.max_parameters, features, lanes);
    };
    switch (target.format) {
    // The architecture is left out: a driver refuses PTX that is too new for its card.
    case CodeFormat::ptx: return with_parameters("ptx", "");
    case CodeFormat::opencl_c:
        return with_parameters("source", describe(target.features.division) + describe_language(target.features));
    case CodeFormat::spirv:
        return with_parameters("spirv", describe(target.features.division) + describe(target.features.memory));
    case CodeFormat::object_file: break;
    }
    const std::string& features = host_cpu().features;
    return fmt::format("host (convention {}, {} lanes, {} features {:016x})", convention_version, target.subgroup_size,
                       host_cpu().is_arm ? "Arm" : "CPU", XXH3_64bits(features.data(), features.size()));
}

Code compile(const KernelSource& kernel, const Target& target) {
    switch (target.format) {
    case CodeFormat::ptx: return {compile_to_ptx(kernel, target)};
    case CodeFormat::opencl_c: return {compile_to_source(kernel, target.narrowed_to(kernel.tree))};
    case CodeFormat::spirv: return {compile_to_spirv(kernel, target.narrowed_to(kernel.tree))};
    case CodeFormat::object_file: break;
    }
    return compile_for_host(kernel, lanes_for(kernel, target.subgroup_size));
}

}  // namespace kiln::detail
