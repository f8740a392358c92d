#include "runtime/drivers/opencl/building.hpp"

#include "runtime/core/floating_point.hpp"

#include <kiln/tree/error.hpp>

#include <fmt/core.h>

namespace kiln::detail::opencl {
namespace {

ProgramHandle create_program(OpenClBackend& backend, Form form, const std::string& code) {
    const Driver& driver = backend.driver;
    const char* text = code.c_str();
    // NVIDIA reads PTX as a C string.
    const std::size_t size = code.size() + (form == Form::binary && driver.target.format == CodeFormat::ptx ? 1 : 0);
    const auto* bytes = reinterpret_cast<const unsigned char*>(text);
    cl_int status = CL_SUCCESS;
    ProgramHandle program;
    if (form == Form::source) program.reset(clCreateProgramWithSource(backend.context(), 1, &text, &size, &status));
    else if (form == Form::binary)
        program.reset(clCreateProgramWithBinary(backend.context(), 1, &driver.device, &size, &bytes, nullptr, &status));
    else if (driver.create_program_with_il != nullptr)
        program.reset(driver.create_program_with_il(backend.context(), text, size, &status));
    else throw Unsupported(fmt::format("kiln: \"{}\" takes no SPIR-V.", backend.info.name));
    if (status != CL_SUCCESS) throw BuildError(fmt::format("the driver refused the module with {}.", describe(status)));
    return program;
}

}  // namespace

KernelHandle build_kernel(OpenClBackend& backend, Form form, const std::string& code, const std::string& name,
                          const std::string& options) {
    const DefaultFloatingPoint mode;
    const ProgramHandle program = create_program(backend, form, code);
    cl_device_id device = backend.driver.device;
    cl_int status = clBuildProgram(program.get(), 1, &device, options.c_str(), nullptr, nullptr);
    if (status != CL_SUCCESS)
        throw BuildError(
            fmt::format("clBuildProgram failed with {}. The driver's log:\n{}", describe(status),
                        query_text(clGetProgramBuildInfo, program.get(), device, cl_uint{CL_PROGRAM_BUILD_LOG})));
    KernelHandle kernel(clCreateKernel(program.get(), name.c_str(), &status));
    if (status == CL_INVALID_KERNEL_NAME)
        throw BuildError(fmt::format("the program has no kernel \"{}\". Its kernels are: {}", name,
                                     query_text(clGetProgramInfo, program.get(), cl_uint{CL_PROGRAM_KERNEL_NAMES})));
    check(status, "clCreateKernel");
    return kernel;
}

WorkGroupInfo group_info_of(cl_kernel kernel, cl_device_id device, bool may_be_built_in) {
    const auto number = [&](cl_kernel_work_group_info question) {
        return query<std::size_t>(clGetKernelWorkGroupInfo, kernel, device, question);
    };
    const auto size = [&](cl_kernel_work_group_info question) -> std::optional<Range> {
        const auto [x, y, z] = query<std::array<std::size_t, 3>>(clGetKernelWorkGroupInfo, kernel, device, question);
        return x != 0 ? std::optional(Range(x, y, z)) : std::nullopt;
    };
    return {.max_size = number(CL_KERNEL_WORK_GROUP_SIZE),
            .preferred_multiple = number(CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE),
            .required_size = size(CL_KERNEL_COMPILE_WORK_GROUP_SIZE),
            .shared_bytes = number(CL_KERNEL_LOCAL_MEM_SIZE),
            .private_bytes = number(CL_KERNEL_PRIVATE_MEM_SIZE),
            .max_global_size = may_be_built_in ? size(CL_KERNEL_GLOBAL_WORK_SIZE) : std::nullopt};
}

}  // namespace kiln::detail::opencl
