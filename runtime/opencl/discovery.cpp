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

    std::unique_ptr<OpenClBackend> make_backend() const {
        if (ask<cl_bool>(CL_DEVICE_AVAILABLE) == CL_FALSE || ask<cl_uint>(CL_DEVICE_ADDRESS_BITS) != 64) return nullptr;
        DeviceInfo info = common_info();
        Driver driver{platform_, device_, ask<std::size_t>(CL_DEVICE_MAX_PARAMETER_SIZE) / sizeof(std::uint64_t)};
        if (platform_name() == "NVIDIA CUDA") {
            driver.compute_capability = 10 * ask<cl_uint>(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) +
                                        ask<cl_uint>(CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV);
            if (driver.compute_capability < oldest_compute_capability) return nullptr;
            describe_nvidia(info, driver);
        } else {
            driver.create_program_with_il = il_entry_point();
            if (driver.create_program_with_il == nullptr) return nullptr;
            describe_rounding(info, driver);
        }
        return std::make_unique<OpenClBackend>(std::move(info), driver);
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

    DeviceInfo common_info() const {
        const bool is_gpu = (ask<cl_device_type>(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
        return {.route = Route::spirv,
                .name = boost::trim_copy(ask_text(CL_DEVICE_NAME)),
                .architecture = is_gpu ? Architecture::gpu : Architecture::opencl_cpu,
                .is_gpu = is_gpu,
                .subgroup_size = spirv_subgroup_size,
                .max_group_size = ask<std::size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE),
                .max_group_extent = ask<std::array<std::size_t, 3>>(CL_DEVICE_MAX_WORK_ITEM_SIZES),
                .max_shared_bytes = ask<cl_ulong>(CL_DEVICE_LOCAL_MEM_SIZE),
                .max_buffer_bytes = ask<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE),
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
        constexpr std::size_t ptx_parameter_bytes = 4096;
        info.route = Route::ptx;
        info.subgroup_size = warp_size;
        info.has_doubles = info.has_wide_atomics = info.has_strict_math = info.groups_can_cooperate = true;
        // It reports a quarter of its memory as the largest buffer, but allocates more.
        info.max_buffer_bytes = ask<cl_ulong>(CL_DEVICE_GLOBAL_MEM_SIZE);
        driver.max_parameters = std::min(driver.max_parameters, ptx_parameter_bytes / sizeof(std::uint64_t));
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

}  // namespace

std::unique_ptr<OpenClBackend> make_backend(cl_device_id device) { return DeviceProbe(device).make_backend(); }

}  // namespace opencl

const std::vector<Backend*>& opencl_backends() {
    // Never destroyed: by then a driver may be gone, and a global Buffer may not.
    static const auto* const backends = [] {
        auto* found = new std::vector<Backend*>;
        for (cl_platform_id platform : opencl::list<cl_platform_id>(clGetPlatformIDs))
            for (cl_device_id device :
                 opencl::list<cl_device_id>(clGetDeviceIDs, platform, cl_device_type{CL_DEVICE_TYPE_ALL}))
                if (auto backend = opencl::make_backend(device)) found->push_back(backend.release());
        return found;
    }();
    return *backends;
}

}  // namespace kiln::detail
