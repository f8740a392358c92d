// Finds the OpenCL devices, and asks each which route it takes.
#include "jit/targets/host/host.hpp"
#include "jit/targets/ptx/ptx.hpp"
#include "jit/targets/spirv/spirv.hpp"
#include "runtime/core/devices.hpp"
#include "runtime/core/floating_point.hpp"
#include "runtime/drivers/opencl/backend.hpp"
#include "runtime/drivers/opencl/pocl.hpp"

#include <kiln/tree/error.hpp>

#include <boost/algorithm/string/trim.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace kiln::detail {
namespace opencl {
namespace {

/// A list from `clGetPlatformIDs` or `clGetDeviceIDs`. Both fail where there is nothing to list, which is normal.
template <class Id, class Function, class... Arguments>
std::vector<Id> list(Function function, Arguments... arguments) {
    cl_uint count = 0;
    if (!has_answered(function(arguments..., 0, nullptr, &count)) || count == 0) return {};
    std::vector<Id> ids(count);
    return has_answered(function(arguments..., count, ids.data(), nullptr)) ? ids : std::vector<Id>{};
}

class DeviceProbe {
public:
    explicit DeviceProbe(cl_device_id device)
        : platform_(query<cl_platform_id>(clGetDeviceInfo, device, cl_uint{CL_DEVICE_PLATFORM})), device_(device) {}

    /// Why kiln cannot use the device at all, or nothing.
    std::string obstacle() const {
        if (ask<cl_bool>(CL_DEVICE_AVAILABLE) == CL_FALSE) return "its driver says that it is not available";
        if (ask<cl_uint>(CL_DEVICE_ADDRESS_BITS) != 64) return "its addresses are not 64 bits wide";
        if (ask<cl_bool>(CL_DEVICE_ENDIAN_LITTLE) == CL_FALSE) return "it is big-endian";
        if (ask_text(CL_DEVICE_PROFILE) == "EMBEDDED_PROFILE" && !has_extension("cles_khr_int64"))
            return "it has no 64-bit integers";
        if (!takes_ptx() && !takes_spirv() && !takes_source()) return "it takes neither SPIR-V nor OpenCL C 1.2";
        if (is_pocl() && (ask<cl_device_type>(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0 && !can_pocl_link())
            return "PoCL needs the linker ld, which is not on PATH";
        return {};
    }

    std::string name() const { return boost::trim_copy(ask_text(CL_DEVICE_NAME)); }

    std::vector<std::unique_ptr<OpenClBackend>> make_backends() const {
        std::vector<std::unique_ptr<OpenClBackend>> backends;
        const auto add = [&](Route route, const Capabilities& capabilities, const Target& target) {
            const bool is_ptx = target.format == CodeFormat::ptx;
            const Driver driver{.platform = platform_,
                                .device = device_,
                                .target = target,
                                .reads_sooner_when_pinned = is_ptx,
                                .compiles_at_launch = !is_ptx,
                                .has_own_cache = is_nvidia() || is_pocl(),
                                .pocl = is_pocl() ? std::optional(major_driver_version()) : std::nullopt,
                                .create_program_with_il = il_entry_point()};
            backends.push_back(std::make_unique<OpenClBackend>(info_for(route), capabilities, driver));
        };
        const auto add_portable = [&](Route route, const Target& target) {
            add(route, capabilities_with(target), target);
        };
        if (takes_ptx()) add(Route::ptx, capabilities_with_ptx(), ptx_target(architecture_for_ptx()));
        else if (takes_spirv()) add_portable(Route::spirv, spirv_target());
        if (takes_source()) add_portable(Route::source, source_target());
        return backends;
    }

private:
    template <class T>
    T ask(cl_device_info question) const {
        return query<T>(clGetDeviceInfo, device_, question);
    }

    std::string ask_text(cl_device_info question) const { return query_text(clGetDeviceInfo, device_, question); }

    bool has_extension(std::string_view name) const { return extensions_.find(name) != std::string::npos; }
    bool is_nvidia() const { return platform_name_ == "NVIDIA CUDA"; }

    bool is_gpu() const { return (ask<cl_device_type>(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0; }
    bool is_pocl() const { return platform_name_ == "Portable Computing Language"; }
    bool is_opencl(char major) const { return ask_text(CL_DEVICE_VERSION).starts_with(std::string("OpenCL ") + major); }

    unsigned major_driver_version() const {
        const std::string text = ask_text(CL_DRIVER_VERSION);
        unsigned major = 0;
        std::from_chars(text.data(), text.data() + text.size(), major);
        return major;
    }

    // Mesa's llvmpipe stops a kernel's loops after 65,535 trips, and Clover also lets shared arrays overlap. The
    // vectoriser of Intel's CPU runtime miscompiles some kernels, and crashes on others.
    bool is_unreliable() const {
        return platform_name_ == "Clover" || name().find("llvmpipe") != std::string::npos ||
               (!is_gpu() && platform_name_.starts_with("Intel(R)")) ||
               (!is_gpu() && is_pocl() && is_pocl_unreliable(major_driver_version()));
    }

    unsigned compute_capability() const {
        return 10 * ask<cl_uint>(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) +
               ask<cl_uint>(CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV);
    }

    bool takes_ptx() const { return is_nvidia() && compute_capability() >= oldest_compute_capability; }

    // OpenCL C 1.2's atomics reach the whole device even where the later kind does not. Rusticl has only one kind.
    bool takes_spirv() const {
        return has_spirv_route() && il_entry_point() != nullptr &&
               (!is_opencl('3') || platform_name_ == "rusticl" ||
                has_all(CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES, CL_DEVICE_ATOMIC_SCOPE_DEVICE));
    }

    bool takes_source() const {
        return ask<cl_bool>(CL_DEVICE_COMPILER_AVAILABLE) != CL_FALSE &&
               ask_text(CL_DEVICE_OPENCL_C_VERSION) >= "OpenCL C 1.2";
    }

    Family family_with(Route route) const {
        constexpr cl_uint amd = 0x1002, intel = 0x8086;
        if (!is_gpu()) return Family::opencl_cpu;
        if (route == Route::ptx) return Family::nvidia_gpu;
        const auto vendor = ask<cl_uint>(CL_DEVICE_VENDOR_ID);
        return vendor == amd ? Family::amd_gpu : vendor == intel ? Family::intel_gpu : Family::portable_gpu;
    }

    DeviceInfo info_for(Route route) const {
        return {.route = route,
                .name = name(),
                .vendor = ask_text(CL_DEVICE_VENDOR),
                .driver = platform_name_ + " " + ask_text(CL_DRIVER_VERSION),
                .family = family_with(route),
                .is_gpu = is_gpu(),
                .is_unreliable = is_unreliable()};
    }

    Target source_target() const {
        const std::size_t parameters = ask<std::size_t>(CL_DEVICE_MAX_PARAMETER_SIZE) / sizeof(std::uint64_t);
        return {.format = CodeFormat::opencl_c,
                .subgroup_size = subgroup_size(),
                .features = {.division = exact_division(),
                             .is_cpu = !is_gpu(),
                             .memory = memory_model(),
                             .language = is_opencl('1')   ? 1U
                                         : is_opencl('2') ? 2U
                                                          : 3U},
                .convention = {is_nvidia() ? std::min(parameters, ptx_max_parameters) : parameters,
                               WordPassing::one_by_one}};
    }

    Target spirv_target() const {
        Target target = source_target();
        target.format = CodeFormat::spirv;
        target.convention.words = WordPassing::in_vectors;
        if (ask_text(CL_DEVICE_IL_VERSION).find("SPIR-V_1.3") == std::string::npos) target.subgroup_size = 1;
        return target;
    }

    /// One, unless a kernel can ask for a width. PoCL's shuffles are wrong in a branch that only some subgroups take.
    unsigned subgroup_size() const {
        if (is_opencl('1') || is_pocl() || !has_extension("cl_intel_required_subgroup_size") ||
            !has_extension("cl_khr_subgroup_shuffle") || !has_extension("cl_khr_subgroup_ballot") ||
            max_group_extent()[0] < ask<std::size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE))
            return 1;
        // Every one of Intel's GPUs has 16. A ballot holds 64.
        const unsigned preferred = is_gpu() ? 16 : ask<cl_uint>(CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT);
        const auto offered =
            query_list<std::size_t>(clGetDeviceInfo, device_, cl_uint{CL_DEVICE_SUB_GROUP_SIZES_INTEL});
        for (unsigned lanes = std::bit_ceil(preferred); lanes <= 64; lanes *= 2)
            if (std::ranges::count(offered, lanes) != 0) return lanes;
        return 1;
    }

    Capabilities capabilities_with(const Target& target) const {
        const MemoryModel& memory = target.features.memory;
        const bool code_orders =
            target.format == CodeFormat::opencl_c ? memory.orders_the_device() : memory.has_device_fences;
        return {.compute_units = ask<cl_uint>(CL_DEVICE_MAX_COMPUTE_UNITS),
                .subgroup_size = target.subgroup_size,
                .max_group_size = ask<std::size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE),
                .max_group_extent = max_group_extent(),
                .max_shared_bytes = ask<cl_ulong>(CL_DEVICE_LOCAL_MEM_SIZE),
                .max_buffer_bytes = ask<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE),
                .memory_bytes = ask<cl_ulong>(CL_DEVICE_GLOBAL_MEM_SIZE),
                .has_doubles = has_extension("cl_khr_fp64"),
                .has_wide_atomics =
                    has_extension("cl_khr_int64_base_atomics") && has_extension("cl_khr_int64_extended_atomics"),
                .has_strict_math = has_all(CL_DEVICE_SINGLE_FP_CONFIG, CL_FP_DENORM | CL_FP_ROUND_TO_NEAREST) &&
                                   exact_division() != ExactDivision::impossible,
                .orders_between_groups = code_orders || (!is_gpu() && !host_cpu().is_arm)};
    }

    std::array<std::size_t, 3> max_group_extent() const {
        auto sizes = query_list<std::size_t>(clGetDeviceInfo, device_, cl_uint{CL_DEVICE_MAX_WORK_ITEM_SIZES});
        sizes.resize(3, 1);
        return {sizes[0], sizes[1], sizes[2]};
    }

    bool has_all(cl_device_info question, cl_bitfield needed) const {
        return (ask<cl_bitfield>(question) & needed) == needed;
    }

    // OpenCL 2 has everything, and OpenCL 3 makes it optional.
    MemoryModel memory_model() const {
        if (is_opencl('2')) return {};
        if (is_opencl('1')) return {.is_opencl_1 = true, .has_ordered_atomics = false, .has_device_fences = false};
        return {.has_ordered_atomics = has_all(CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES,
                                               CL_DEVICE_ATOMIC_ORDER_ACQ_REL | CL_DEVICE_ATOMIC_SCOPE_DEVICE),
                .has_device_fences = has_all(CL_DEVICE_ATOMIC_FENCE_CAPABILITIES,
                                             CL_DEVICE_ATOMIC_ORDER_ACQ_REL | CL_DEVICE_ATOMIC_SCOPE_DEVICE)};
    }

    ExactDivision exact_division() const {
        if (has_all(CL_DEVICE_SINGLE_FP_CONFIG, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT)) return ExactDivision::by_driver;
        return has_extension("cl_khr_fp64") ? ExactDivision::through_double : ExactDivision::impossible;
    }

    // Bundles of this route serve later cards too.
    unsigned architecture_for_ptx() const {
        constexpr unsigned ampere = 80;
        return std::min(compute_capability(), ampere);
    }

    // What PTX can do does not depend on what the driver offers to OpenCL C.
    Capabilities capabilities_with_ptx() const {
        Capabilities device = capabilities_with(ptx_target());
        device.has_doubles = device.has_wide_atomics = device.has_strict_math = true;
        device.has_floating_atomics = device.groups_can_cooperate = true;
        device.matrix_instructions = matrix_instructions_of(architecture_for_ptx());
        // It reports a quarter of its memory as the largest buffer, but allocates more.
        device.max_buffer_bytes = device.memory_bytes;
        return device;
    }

    decltype(&clCreateProgramWithIL) il_entry_point() const {
        if (ask_text(CL_DEVICE_IL_VERSION).find("SPIR-V") == std::string::npos) return nullptr;
        // Before OpenCL 2.1 the same function is an extension.
        if (ask_text(CL_DEVICE_VERSION) >= "OpenCL 2.1") return clCreateProgramWithIL;
        return reinterpret_cast<decltype(&clCreateProgramWithIL)>(
            clGetExtensionFunctionAddressForPlatform(platform_, "clCreateProgramWithILKHR"));
    }

    cl_platform_id platform_;
    cl_device_id device_;
    std::string platform_name_ = query_text(clGetPlatformInfo, platform_, cl_uint{CL_PLATFORM_NAME});
    std::string extensions_ = ask_text(CL_DEVICE_EXTENSIONS);
};

struct Platform {
    /// A driver that fails is asked again the next time.
    void survey() try {
        std::vector<std::vector<std::unique_ptr<OpenClBackend>>> found;
        obstacles.clear();
        const auto ids = list<cl_device_id>(clGetDeviceIDs, id, cl_device_type{CL_DEVICE_TYPE_ALL});
        if (ids.empty())
            obstacles.push_back(query_text(clGetPlatformInfo, id, cl_uint{CL_PLATFORM_NAME}) +
                                ": this driver finds no device.");
        for (cl_device_id device : ids) {
            try {
                found.push_back(make_backends(device));
            } catch (const Unsupported& error) {
                obstacles.emplace_back(error.what());
            }
        }
        devices = std::move(found);
        is_surveyed = true;
    } catch (const Error& error) {
        obstacles = {fmt::format("An OpenCL driver is broken. {}", error.what())};
    }

    cl_platform_id id;
    bool is_surveyed = false;
    /// The routes to each.
    std::vector<std::vector<std::unique_ptr<OpenClBackend>>> devices;
    std::vector<std::string> obstacles;
};

}  // namespace

std::vector<std::unique_ptr<OpenClBackend>> make_backends(cl_device_id device) {
    const DeviceProbe probe(device);
    if (const std::string obstacle = probe.obstacle(); !obstacle.empty())
        throw Unsupported(fmt::format("kiln cannot use \"{}\": {}.", probe.name(), obstacle));
    return probe.make_backends();
}

}  // namespace opencl

Survey survey_opencl() {
    using namespace opencl;
    static std::mutex mutex;
    // Never destroyed: by then a driver may be gone, and a global Buffer may not.
    static auto& platforms = *new std::vector<Platform>;
    const std::scoped_lock lock(mutex);
    const DefaultFloatingPoint mode;
    if (platforms.empty())
        for (cl_platform_id id : list<cl_platform_id>(clGetPlatformIDs)) platforms.push_back({id});
    if (!platforms.empty()) Drivers::note_start();

    Survey survey;
    if (platforms.empty()) survey.obstacles.emplace_back("No OpenCL driver is registered.");
    std::vector<Backend*> by_request;
    for (Platform& platform : platforms) {
        if (!platform.is_surveyed && !Drivers::is_lost()) platform.survey();
        for (const auto& routes : platform.devices)
            for (const auto& route : routes)
                (route == routes.front() ? survey.backends : by_request).push_back(route.get());
        survey.obstacles.insert(survey.obstacles.end(), platform.obstacles.begin(), platform.obstacles.end());
    }
    survey.backends.insert(survey.backends.end(), by_request.begin(), by_request.end());
    return survey;
}

}  // namespace kiln::detail
