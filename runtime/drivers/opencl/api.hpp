// OpenCL's handles and error codes, in C++'s terms.
#pragma once

#include "runtime/core/forking.hpp"

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <CL/cl_ext.h>

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace kiln::detail::opencl {

template <auto release>
struct Release {
    template <class Object>
    void operator()(Object* object) const {
        if (!Drivers::is_lost()) release(object);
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

/// Of a `clGet...Info` function: false where the driver does not know the question. Throws if it failed to answer.
bool has_answered(cl_int status);

/// Zero where the driver does not know the question.
template <class T, class Function, class... Arguments>
T query(Function function, Arguments... arguments) {
    T answer{};
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a handle is a pointer
    return has_answered(function(arguments..., sizeof(T), static_cast<void*>(&answer), nullptr)) ? answer : T{};
}

template <class T, class Function, class... Arguments>
std::vector<T> query_list(Function function, Arguments... arguments) {
    std::size_t bytes = 0;
    if (!has_answered(function(arguments..., 0, nullptr, &bytes)) || bytes == 0) return {};
    std::vector<T> list(bytes / sizeof(T));
    return has_answered(function(arguments..., list.size() * sizeof(T), list.data(), nullptr)) ? list
                                                                                               : std::vector<T>{};
}

template <class Function, class... Arguments>
std::string query_text(Function function, Arguments... arguments) {
    const std::vector<char> text = query_list<char>(function, arguments...);
    return {text.begin(), std::ranges::find(text, '\0')};
}

}  // namespace kiln::detail::opencl
