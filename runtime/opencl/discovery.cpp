// Finds the OpenCL devices, and asks each which route it takes.
#include "jit/ptx/ptx.hpp"
#include "jit/spirv/spirv.hpp"
#include "runtime/opencl/backend.hpp"

#include <boost/algorithm/string/trim.hpp>

namespace kiln::detail {
namespace opencl {
namespace {

/// A list from `clGetPlatformIDs` or `clGetDeviceIDs`. Both fail where there is nothing to list, which is normal.
template <class Id, class Function, class... Arguments>
std::vector<Id> list(Function function, Arguments... arguments) {
    cl_uint count = 0;
    if (function(arguments..., 0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
    std::vector<Id> ids(count);
    return function(arguments..., count, ids.data(), nullptr) == CL_SUCCESS ? ids : std::vector<Id>{};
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
        if (!takes_ptx() && !takes_spirv() && !takes_source()) return "it takes neither SPIR-V nor OpenCL C 1.2";
        return {};
    }

    std::string name() const { return boost::trim_copy(ask_text(CL_DEVICE_NAME)); }

    std::vector<std::unique_ptr<OpenClBackend>> make_backends() const {
        std::vector<std::unique_ptr<OpenClBackend>> backends;
        const auto add = [&](Route route) {
            DeviceInfo info = common_info(route);
            Driver driver{.platform = platform_,
                          .device = device_,
                          .max_parameters = ask<std::size_t>(CL_DEVICE_MAX_PARAMETER_SIZE) / sizeof(std::uint64_t),
                          .has_own_cache = is_nvidia() || platform_name() == "Portable Computing Language",
                          .create_program_with_il = il_entry_point()};
            if (is_nvidia()) driver.max_parameters = std::min(driver.max_parameters, ptx_max_parameters);
            if (route == Route::ptx) describe_nvidia(info, driver);
            else describe_rounding(info, driver);
            backends.push_back(std::make_unique<OpenClBackend>(std::move(info), driver));
        };
        if (!obstacle().empty()) return backends;
        if (takes_ptx()) add(Route::ptx);
        else if (takes_spirv()) add(Route::spirv);
        if (takes_source()) add(Route::source);
        return backends;
    }

private:
    template <class T>
    T ask(cl_device_info question) const {
        return query<T>(clGetDeviceInfo, device_, question);
    }

    std::string ask_text(cl_device_info question) const { return query_text(clGetDeviceInfo, device_, question); }
    std::string platform_name() const { return query_text(clGetPlatformInfo, platform_, cl_uint{CL_PLATFORM_NAME}); }

    bool has_extension(std::string_view name) const {
        return ask_text(CL_DEVICE_EXTENSIONS).find(name) != std::string::npos;
    }

    bool is_nvidia() const { return platform_name() == "NVIDIA CUDA"; }

    unsigned compute_capability() const {
        return 10 * ask<cl_uint>(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) +
               ask<cl_uint>(CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV);
    }

    bool takes_ptx() const { return is_nvidia() && compute_capability() >= oldest_compute_capability; }

    bool takes_spirv() const { return has_spirv_route() && il_entry_point() != nullptr; }

    bool takes_source() const {
        return ask<cl_bool>(CL_DEVICE_COMPILER_AVAILABLE) != CL_FALSE &&
               ask_text(CL_DEVICE_OPENCL_C_VERSION) >= "OpenCL C 1.2";
    }

    DeviceInfo common_info(Route route) const {
        const bool is_gpu = (ask<cl_device_type>(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
        return {.route = route,
                .name = name(),
                .vendor = ask_text(CL_DEVICE_VENDOR),
                .driver = platform_name() + " " + ask_text(CL_DRIVER_VERSION),
                .architecture = is_gpu ? Architecture::gpu : Architecture::opencl_cpu,
                .is_gpu = is_gpu,
                .compute_units = ask<cl_uint>(CL_DEVICE_MAX_COMPUTE_UNITS),
                .subgroup_size = spirv_subgroup_size,
                .max_group_size = ask<std::size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE),
                .max_group_extent = ask<std::array<std::size_t, 3>>(CL_DEVICE_MAX_WORK_ITEM_SIZES),
                .max_shared_bytes = ask<cl_ulong>(CL_DEVICE_LOCAL_MEM_SIZE),
                .max_buffer_bytes = ask<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE),
                .memory_bytes = ask<cl_ulong>(CL_DEVICE_GLOBAL_MEM_SIZE),
                .has_doubles = has_extension("cl_khr_fp64"),
                .has_wide_atomics = has_extension("cl_khr_int64_extended_atomics"),
                // Clover stops a kernel's loops after 65,535 trips, and lets shared arrays overlap.
                .is_unreliable = platform_name() == "Clover"};
    }

    void describe_rounding(DeviceInfo& info, Driver& driver) const {
        const auto floats = ask<cl_device_fp_config>(CL_DEVICE_SINGLE_FP_CONFIG);
        driver.rounds_division_exactly = (floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
        info.has_strict_math = (floats & CL_FP_DENORM) != 0 && (floats & CL_FP_ROUND_TO_NEAREST) != 0 &&
                               (driver.rounds_division_exactly || info.has_doubles);
    }

    // What PTX can do does not depend on what the driver offers to OpenCL C.
    void describe_nvidia(DeviceInfo& info, Driver& driver) const {
        driver.compute_capability = compute_capability();
        info.subgroup_size = warp_size;
        info.has_doubles = info.has_wide_atomics = info.has_strict_math = info.groups_can_cooperate = true;
        // It reports a quarter of its memory as the largest buffer, but allocates more.
        info.max_buffer_bytes = info.memory_bytes;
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
};

struct Found {
    std::vector<Backend*> backends;
    std::vector<std::string> obstacles;
};

// Never destroyed: by then a driver may be gone, and a global Buffer may not.
const Found& found() {
    static const auto* const instance = [] {
        auto* all = new Found;
        std::vector<Backend*> by_request;
        const auto platforms = list<cl_platform_id>(clGetPlatformIDs);
        if (platforms.empty()) all->obstacles.emplace_back("No OpenCL driver is registered.");
        for (cl_platform_id platform : platforms) {
            const auto devices = list<cl_device_id>(clGetDeviceIDs, platform, cl_device_type{CL_DEVICE_TYPE_ALL});
            if (devices.empty())
                all->obstacles.push_back(query_text(clGetPlatformInfo, platform, cl_uint{CL_PLATFORM_NAME}) +
                                         ": this driver finds no device.");
            for (cl_device_id device : devices) {
                const DeviceProbe probe(device);
                if (!probe.obstacle().empty()) all->obstacles.push_back(probe.name() + ": " + probe.obstacle() + ".");
                auto routes = probe.make_backends();
                for (std::size_t k = 0; k < routes.size(); ++k)
                    (k == 0 ? all->backends : by_request).push_back(routes[k].release());
            }
        }
        all->backends.insert(all->backends.end(), by_request.begin(), by_request.end());
        return all;
    }();
    return *instance;
}

}  // namespace

std::vector<std::unique_ptr<OpenClBackend>> make_backends(cl_device_id device) {
    return DeviceProbe(device).make_backends();
}

}  // namespace opencl

const std::vector<Backend*>& opencl_backends() { return opencl::found().backends; }

const std::vector<std::string>& opencl_obstacles() { return opencl::found().obstacles; }

}  // namespace kiln::detail
