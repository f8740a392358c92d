#include "runtime/drivers/opencl/api.hpp"

#include <kiln/tree/error.hpp>

#include <fmt/core.h>

namespace kiln::detail::opencl {

std::string describe(cl_int status) {
    switch (status) {
#define KILN_X(code)                                                                                                   \
    case code: return fmt::format(#code " ({})", status);
        // clang-format off
        KILN_X(CL_DEVICE_NOT_AVAILABLE) KILN_X(CL_COMPILER_NOT_AVAILABLE) KILN_X(CL_MEM_OBJECT_ALLOCATION_FAILURE)
        KILN_X(CL_OUT_OF_RESOURCES) KILN_X(CL_OUT_OF_HOST_MEMORY) KILN_X(CL_BUILD_PROGRAM_FAILURE)
        KILN_X(CL_INVALID_VALUE) KILN_X(CL_INVALID_CONTEXT) KILN_X(CL_INVALID_MEM_OBJECT) KILN_X(CL_INVALID_KERNEL)
        KILN_X(CL_INVALID_EVENT) KILN_X(CL_INVALID_ARG_SIZE) KILN_X(CL_INVALID_ARG_VALUE)
        KILN_X(CL_INVALID_COMMAND_QUEUE) KILN_X(CL_INVALID_BINARY)
        KILN_X(CL_INVALID_BUILD_OPTIONS) KILN_X(CL_INVALID_KERNEL_ARGS) KILN_X(CL_INVALID_WORK_GROUP_SIZE)
        KILN_X(CL_INVALID_OPERATION) KILN_X(CL_INVALID_BUFFER_SIZE)
        KILN_X(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) KILN_X(CL_MAP_FAILURE)
#undef KILN_X
    default: return fmt::format("OpenCL error {}", status);
        // clang-format on
    }
}

bool has_answered(cl_int status) {
    if (status == CL_OUT_OF_RESOURCES || status == CL_OUT_OF_HOST_MEMORY) check(status, "a question to the driver");
    return status == CL_SUCCESS;
}

void check(cl_int status, std::string_view call) {
    if (status == CL_SUCCESS) return;
    const std::string failure = fmt::format("{} failed with {}", call, describe(status));
    // A driver may allocate a buffer only when it is first used, so any call can run out of memory.
    if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY ||
        status == CL_INVALID_BUFFER_SIZE)
        throw OutOfMemory(fmt::format("kiln: the device has no room for a buffer: {}.", failure));
    throw Error(fmt::format("kiln: {}.", failure));
}

}  // namespace kiln::detail::opencl
