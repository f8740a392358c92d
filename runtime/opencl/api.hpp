// OpenCL's handles and error codes, in C++'s terms.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <CL/cl_ext.h>

#include <memory>
#include <string>
#include <string_view>

namespace kiln::detail::opencl {

template <auto release>
struct Release {
    template <class Object>
    void operator()(Object* object) const {
        release(object);
    }
};

template <class Raw, auto release>
using Handle = std::unique_ptr<std::remove_pointer_t<Raw>, Release<release>>;

using ContextHandle = Handle<cl_context, clReleaseContext>;
using QueueHandle = Handle<cl_command_queue, clReleaseCommandQueue>;
using MemoryHandle = Handle<cl_mem, clReleaseMemObject>;
using ProgramHandle = Handle<cl_program, clReleaseProgram>;
using EventHandle = Handle<cl_event, clReleaseEvent>;
using KernelHandle = Handle<cl_kernel, clReleaseKernel>;

/// "CL_INVALID_VALUE (-30)".
std::string describe(cl_int status);

/// Throws `OutOfMemory` or `Error` unless the call succeeded.
void check(cl_int status, std::string_view call);

/// Calls a function that reports its status through its last parameter.
template <class Result, class Function, class... Arguments>
Result create(std::string_view call, Function function, Arguments... arguments) {
    cl_int status = CL_SUCCESS;
    Result created(function(arguments..., &status));
    check(status, call);
    return created;
}

/// A reference of kiln's own to the caller's object.
template <class Result, class Function>
Result retained(std::string_view call, Function retain, typename Result::pointer object) {
    check(retain(object), call);
    return Result(object);
}

/// The answer of a `clGet...Info` function. Zero where the driver does not know the question.
template <class T, class Function, class... Arguments>
T query(Function function, Arguments... arguments) {
    T answer{};
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a handle is a pointer
    return function(arguments..., sizeof(T), static_cast<void*>(&answer), nullptr) == CL_SUCCESS ? answer : T{};
}

template <class Function, class... Arguments>
std::string query_text(Function function, Arguments... arguments) {
    std::size_t size = 0;
    if (function(arguments..., 0, nullptr, &size) != CL_SUCCESS) return {};
    std::string text(size, '\0');
    if (function(arguments..., size, text.data(), nullptr) != CL_SUCCESS) return {};
    return text.substr(0, text.find('\0'));
}

}  // namespace kiln::detail::opencl
