// Every OpenCL object starts with a pointer to its driver's table of functions. This driver hands out the real driver's
// objects, with that pointer turned to its own table.
#include "failing_driver.hpp"

#include <CL/cl_icd.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <tuple>
#include <vector>

extern "C" {
FailingDriver failing_driver;
}

namespace {

cl_icd_dispatch real, own;
cl_platform_id platform;

template <class Handle>
void take_over(Handle object) {
    *reinterpret_cast<const cl_icd_dispatch**>(object) = &own;
}

template <class Handle>
void note_new(Handle object) {
    take_over(object);
    ++failing_driver.references;
}

template <class T>
void note_output(T parameter) {
    if constexpr (std::is_same_v<T, cl_event*>)
        if (parameter != nullptr) note_new(*parameter);
}

bool must_fail(const char* name) {
    FailingDriver& driver = failing_driver;
    if (std::string_view(name).starts_with("clRelease")) return false;
    if (driver.only != nullptr && std::string_view(name) != driver.only) return false;
    if (driver.calls++ != driver.failing_call && !(driver.stays_broken && driver.failed != nullptr)) return false;
    driver.failed = name;
    return true;
}

template <auto member, class Result, class... Parameters>
void intercept(const char* function, Result (* /*signature*/)(Parameters...)) {
    static const char* const name = function;
    own.*member = [](Parameters... arguments) -> Result {
        if (must_fail(name)) {
            if constexpr (std::is_pointer_v<Result>) {
                if (cl_int* status = std::get<sizeof...(Parameters) - 1>(std::tuple(arguments...)))
                    *status = failing_driver.status;
                return nullptr;
            } else {
                return failing_driver.status;
            }
        }
        const Result result = (real.*member)(arguments...);
        if (std::is_pointer_v<Result> ? result != Result{} : result == Result{}) {
            (note_output(arguments), ...);
            if constexpr (std::is_pointer_v<Result> && !std::is_same_v<Result, void*>) note_new(result);
            if (std::string_view(name).starts_with("clRetain")) ++failing_driver.references;
            if (std::string_view(name).starts_with("clRelease")) --failing_driver.references;
        }
        return result;
    };
}

void limit_memory() {
    static const auto create = own.clCreateBuffer;
    static const auto release = own.clReleaseMemObject;
    own.clCreateBuffer = [](cl_context context, cl_mem_flags flags, std::size_t bytes, void* initial, cl_int* status) {
        *status = CL_MEM_OBJECT_ALLOCATION_FAILURE;
        cl_mem buffer = failing_driver.bytes + bytes <= failing_driver.most_bytes
                            ? create(context, flags, bytes, initial, status)
                            : nullptr;
        if (buffer != nullptr) failing_driver.bytes += bytes;
        return buffer;
    };
    own.clReleaseMemObject = [](cl_mem buffer) {
        std::size_t bytes = 0;
        real.clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof bytes, &bytes, nullptr);
        failing_driver.bytes -= bytes;
        return release(buffer);
    };
}

bool lacks(std::string_view ability) {
    const char* list = std::getenv("KILN_TEST_LACKS");
    return list != nullptr && std::string_view(list).find(ability) != std::string_view::npos;
}

template <class T>
void change(void* answer, T kept, T added = 0) {
    *static_cast<T*>(answer) = (*static_cast<T*>(answer) & kept) | added;
}

void hide_abilities(cl_device_info question, std::size_t room, void* answer) {
    constexpr cl_bitfield relaxed = CL_DEVICE_ATOMIC_ORDER_RELAXED | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP;
    auto* text = static_cast<char*>(answer);
    if (question == CL_DEVICE_EXTENSIONS && lacks("wide-atomics"))
        for (char* name = text; (name = std::strstr(name, "cl_khr_int64")) != nullptr;) *name = '_';
    if (question == CL_DEVICE_SINGLE_FP_CONFIG && lacks("exact-division"))
        change<cl_bitfield>(answer, ~cl_bitfield{CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT});
    if (question == CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES && lacks("orders"))
        change(answer, relaxed | CL_DEVICE_ATOMIC_SCOPE_DEVICE);
    if (question == CL_DEVICE_ATOMIC_FENCE_CAPABILITIES && lacks("orders"))
        change(answer, relaxed | CL_DEVICE_ATOMIC_ORDER_ACQ_REL);
    // As a GPU, so that kiln asks for large groups, or would choose it.
    if (question == CL_DEVICE_TYPE && (lacks("a-cpus-type") || lacks("large-groups") || lacks("a-good-name")))
        change<cl_bitfield>(answer, 0, CL_DEVICE_TYPE_GPU);
    if (question == CL_DEVICE_NAME && lacks("a-good-name")) std::snprintf(text, room, "llvmpipe");
}

void pose_as_a_lesser_device() {
    static constexpr std::size_t largest_group = 32;
    static const auto ask_device = own.clGetDeviceInfo;
    static const auto ask_kernel = own.clGetKernelWorkGroupInfo;
    static const auto launch = own.clEnqueueNDRangeKernel;
    own.clGetDeviceInfo = [](cl_device_id id, cl_device_info question, std::size_t room, void* answer,
                             std::size_t* size) {
        const cl_int status = ask_device(id, question, room, answer, size);
        if (status == CL_SUCCESS && answer != nullptr) hide_abilities(question, room, answer);
        return status;
    };
    static const auto ask_platform = own.clGetPlatformInfo;
    own.clGetPlatformInfo = [](cl_platform_id id, cl_platform_info question, std::size_t room, void* answer,
                               std::size_t* size) {
        const cl_int status = ask_platform(id, question, room, answer, size);
        if (answer != nullptr && question == CL_PLATFORM_NAME && lacks("pocls-name")) *static_cast<char*>(answer) = '_';
        return status;
    };
    if (!lacks("large-groups")) return;
    own.clGetKernelWorkGroupInfo = [](cl_kernel kernel, cl_device_id id, cl_uint question, std::size_t room,
                                      void* answer, std::size_t* size) {
        const cl_int status = ask_kernel(kernel, id, question, room, answer, size);
        if (question == CL_KERNEL_WORK_GROUP_SIZE) change<std::size_t>(answer, 0, largest_group);
        return status;
    };
    own.clEnqueueNDRangeKernel = [](cl_command_queue queue, cl_kernel kernel, cl_uint axes, const std::size_t* first,
                                    const std::size_t* size, const std::size_t* group, cl_uint count,
                                    const cl_event* before, cl_event* event) -> cl_int {
        if (group[0] * group[1] * group[2] > largest_group) return CL_INVALID_WORK_GROUP_SIZE;
        return launch(queue, kernel, axes, first, size, group, count, before, event);
    };
}

void connect() {
    void* library = dlopen(std::getenv("KILN_TEST_REAL_DRIVER"), RTLD_NOW | RTLD_LOCAL);
    const auto find = reinterpret_cast<void* (*)(const char*)>(dlsym(library, "clGetExtensionFunctionAddress"));
    reinterpret_cast<decltype(&clGetPlatformIDs)>(find("clIcdGetPlatformIDsKHR"))(1, &platform, nullptr);
    own = real = **reinterpret_cast<const cl_icd_dispatch**>(platform);
    // clang-format off
#define KILN_X(name) intercept<&cl_icd_dispatch::name>(#name, real.name);
    KILN_X(clGetPlatformInfo) KILN_X(clGetDeviceIDs) KILN_X(clGetDeviceInfo) KILN_X(clCreateContext)
    KILN_X(clRetainContext) KILN_X(clReleaseContext) KILN_X(clCreateCommandQueue) KILN_X(clRetainCommandQueue)
    KILN_X(clReleaseCommandQueue) KILN_X(clGetCommandQueueInfo) KILN_X(clCreateBuffer) KILN_X(clCreateSubBuffer)
    KILN_X(clRetainMemObject) KILN_X(clReleaseMemObject) KILN_X(clGetMemObjectInfo) KILN_X(clCreateProgramWithSource)
    KILN_X(clCreateProgramWithBinary) KILN_X(clCreateProgramWithIL) KILN_X(clBuildProgram) KILN_X(clReleaseProgram)
    KILN_X(clGetProgramInfo) KILN_X(clGetProgramBuildInfo) KILN_X(clCreateKernel) KILN_X(clRetainKernel)
    KILN_X(clReleaseKernel) KILN_X(clSetKernelArg) KILN_X(clGetKernelInfo) KILN_X(clGetKernelArgInfo)
    KILN_X(clGetKernelWorkGroupInfo) KILN_X(clWaitForEvents) KILN_X(clGetEventInfo) KILN_X(clRetainEvent)
    KILN_X(clReleaseEvent) KILN_X(clGetEventProfilingInfo) KILN_X(clFlush) KILN_X(clFinish) KILN_X(clEnqueueReadBuffer)
    KILN_X(clEnqueueWriteBuffer) KILN_X(clEnqueueCopyBuffer) KILN_X(clEnqueueFillBuffer) KILN_X(clEnqueueMapBuffer)
    KILN_X(clEnqueueUnmapMemObject) KILN_X(clEnqueueNDRangeKernel) KILN_X(clEnqueueMarkerWithWaitList)
    KILN_X(clEnqueueBarrierWithWaitList)
#undef KILN_X
    limit_memory();
    pose_as_a_lesser_device();
    // clang-format on

    cl_uint count = 0;
    real.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count);
    std::vector<cl_device_id> devices(count);
    real.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, devices.data(), nullptr);
    for (cl_device_id device : devices) take_over(device);
    take_over(platform);
}

cl_int list_platforms(cl_uint /*room*/, cl_platform_id* platforms, cl_uint* count) {
    if (platform == nullptr) connect();
    if (platforms != nullptr) *platforms = platform;
    if (count != nullptr) *count = 1;
    return CL_SUCCESS;
}

cl_int ask_platform(cl_platform_id id, cl_platform_info question, std::size_t room, void* answer, std::size_t* size) {
    return real.clGetPlatformInfo(id, question, room, answer, size);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
void* clGetExtensionFunctionAddress(const char* func_name) {
    if (std::string_view(func_name) == "clGetPlatformInfo") return reinterpret_cast<void*>(&ask_platform);
    return std::string_view(func_name) == "clIcdGetPlatformIDsKHR" ? reinterpret_cast<void*>(&list_platforms) : nullptr;
}
