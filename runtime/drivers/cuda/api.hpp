// The part of CUDA's driver that kiln calls. It is declared here and found at run time, so no toolkit is needed.
#pragma once

#include "runtime/core/forking.hpp"

#include <kiln/cuda.hpp>

#include <array>
#include <memory>
#include <string>

struct CUctx_st;
struct CUevent_st;
struct CUfunc_st;
struct CUgraph_st;
struct CUgraphExec_st;
struct CUgraphNode_st;
struct CUmemPoolHandle_st;
struct CUmod_st;

namespace kiln::detail::cuda {

using Status = int;
using Address = std::uint64_t;
using Context = CUctx_st*;
using Stream = cu::Stream;

inline constexpr Status success = 0, invalid_value = 1, out_of_memory = 2, no_device = 100, not_ready = 600;

enum class DeviceAttribute : int {  // NOLINT(performance-enum-size): the driver's size, as for those below
    max_group_size = 1,
    max_group_x = 2,
    max_group_y = 3,
    max_group_z = 4,
    multiprocessors = 16,
    major = 75,
    minor = 76,
    max_shared_bytes = 97,
    has_pools = 115,
};

// NOLINTNEXTLINE(performance-enum-size)
enum class FunctionAttribute : int {
    max_group_size = 0,
    shared_bytes = 1,
    private_bytes = 3,
    max_dynamic_shared_bytes = 8
};

// NOLINTNEXTLINE(performance-enum-size)
enum class PointerAttribute : int {
    memory_type = 2,
    device_address = 3,
    is_managed = 8,
    ordinal = 9,
    start = 11,
    size = 12
};

/// Of the calls that a capture forbids elsewhere in the process, this mode allows all.
inline constexpr int relaxed_capture = 2;

struct PoolProperties {
    int pinned = 1, shared_as = 0, on_a_device = 1, ordinal = 0;
    std::array<std::uint64_t, 9> reserved = {};
};

struct LoopNode {
    int conditional = 13;
    std::array<int, 3> padding = {};
    std::uint64_t condition = 0;
    int is_loop = 1;
    unsigned body_count = 1;
    CUgraph_st** bodies = nullptr;
    Context context = nullptr;
    std::array<std::uint64_t, 26> reserved = {};
};

struct LaunchAttribute {
    int may_start_early = 6, padding = 0;
    std::array<int, 16> value{1};
};

struct LaunchConfiguration {
    std::array<unsigned, 3> groups, group;
    unsigned shared_bytes;
    Stream stream;
    const LaunchAttribute* attributes = nullptr;
    unsigned attribute_count = 0;
};

struct alignas(64) TensorMap {
    std::array<std::uint64_t, 16> opaque;
};

// The name that CUDA's manual has, the version in its symbol, and the parameters. All are in CUDA 11.5.
#define KILN_CUDA_FUNCTIONS(X)                                                                                         \
    X(cuInit, "", unsigned)                                                                                            \
    X(cuDriverGetVersion, "", int*)                                                                                    \
    X(cuGetErrorName, "", Status, const char**)                                                                        \
    X(cuDeviceGetCount, "", int*)                                                                                      \
    X(cuDeviceGet, "", int*, int)                                                                                      \
    X(cuDeviceGetName, "", char*, int, int)                                                                            \
    X(cuDeviceGetAttribute, "", int*, DeviceAttribute, int)                                                            \
    X(cuDeviceTotalMem, "_v2", std::size_t*, int)                                                                      \
    X(cuDevicePrimaryCtxRetain, "", Context*, int)                                                                     \
    X(cuCtxGetCurrent, "", Context*)                                                                                   \
    X(cuCtxSetCurrent, "", Context)                                                                                    \
    X(cuCtxGetDevice, "", int*)                                                                                        \
    X(cuCtxSynchronize, "", void)                                                                                      \
    X(cuThreadExchangeStreamCaptureMode, "", int*)                                                                     \
    X(cuStreamCreate, "", Stream*, unsigned)                                                                           \
    X(cuStreamDestroy, "_v2", Stream)                                                                                  \
    X(cuStreamSynchronize, "", Stream)                                                                                 \
    X(cuStreamWaitEvent, "", Stream, CUevent_st*, unsigned)                                                            \
    X(cuStreamGetCtx, "", Stream, Context*)                                                                            \
    X(cuStreamIsCapturing, "", Stream, int*)                                                                           \
    X(cuStreamBeginCapture, "_v2", Stream, int)                                                                        \
    X(cuStreamEndCapture, "", Stream, CUgraph_st**)                                                                    \
    X(cuEventCreate, "", CUevent_st**, unsigned)                                                                       \
    X(cuEventDestroy, "_v2", CUevent_st*)                                                                              \
    X(cuEventRecord, "", CUevent_st*, Stream)                                                                          \
    X(cuEventSynchronize, "", CUevent_st*)                                                                             \
    X(cuEventQuery, "", CUevent_st*)                                                                                   \
    X(cuEventElapsedTime, "", float*, CUevent_st*, CUevent_st*)                                                        \
    X(cuMemAlloc, "_v2", Address*, std::size_t)                                                                        \
    X(cuMemFree, "_v2", Address)                                                                                       \
    X(cuMemAllocHost, "_v2", Address*, std::size_t)                                                                    \
    X(cuMemFreeHost, "", Address)                                                                                      \
    X(cuMemPoolCreate, "", CUmemPoolHandle_st**, const PoolProperties*)                                                \
    X(cuMemPoolDestroy, "", CUmemPoolHandle_st*)                                                                       \
    X(cuMemPoolSetAttribute, "", CUmemPoolHandle_st*, int, void*)                                                      \
    X(cuMemAllocFromPoolAsync, "", Address*, std::size_t, CUmemPoolHandle_st*, Stream)                                 \
    X(cuMemFreeAsync, "", Address, Stream)                                                                             \
    X(cuMemcpyAsync, "", Address, Address, std::size_t, Stream)                                                        \
    X(cuMemsetD8Async, "", Address, std::uint8_t, std::size_t, Stream)                                                 \
    X(cuMemsetD16Async, "", Address, std::uint16_t, std::size_t, Stream)                                               \
    X(cuMemsetD32Async, "", Address, std::uint32_t, std::size_t, Stream)                                               \
    X(cuPointerGetAttributes, "", unsigned, const PointerAttribute*, void**, Address)                                  \
    X(cuModuleLoadDataEx, "", CUmod_st**, const void*, unsigned, int*, void**)                                         \
    X(cuModuleUnload, "", CUmod_st*)                                                                                   \
    X(cuModuleGetFunction, "", CUfunc_st**, CUmod_st*, const char*)                                                    \
    X(cuFuncGetAttribute, "", int*, FunctionAttribute, CUfunc_st*)                                                     \
    X(cuFuncSetAttribute, "", CUfunc_st*, FunctionAttribute, int)                                                      \
    X(cuLaunchKernel, "", CUfunc_st*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream,    \
      void**, void**)                                                                                                  \
    X(cuGraphCreate, "", CUgraph_st**, unsigned)                                                                       \
    X(cuGraphDestroy, "", CUgraph_st*)                                                                                 \
    X(cuGraphInstantiateWithFlags, "", CUgraphExec_st**, CUgraph_st*, std::uint64_t)                                   \
    X(cuGraphExecDestroy, "", CUgraphExec_st*)                                                                         \
    X(cuGraphLaunch, "", CUgraphExec_st*, Stream)

// For loops and chains in a graph, and for tensor maps. All are in CUDA 12.4.
#define KILN_NEWER_CUDA_FUNCTIONS(X)                                                                                   \
    X(cuGraphConditionalHandleCreate, "", std::uint64_t*, CUgraph_st*, Context, unsigned, unsigned)                    \
    X(cuFuncGetParamInfo, "", CUfunc_st*, std::size_t, std::size_t*, std::size_t*)                                     \
    X(cuTensorMapEncodeTiled, "", TensorMap*, int, unsigned, Address, const std::uint64_t*, const std::uint64_t*,      \
      const std::uint32_t*, const std::uint32_t*, int, int, int, int)                                                  \
    X(cuLaunchKernelEx, "", const LaunchConfiguration*, CUfunc_st*, void**, void**)                                    \
    X(cuGraphAddNode, "", CUgraphNode_st**, CUgraph_st*, const void*, std::size_t, LoopNode*)                          \
    X(cuStreamBeginCaptureToGraph, "", Stream, CUgraph_st*, const void*, const void*, std::size_t, int)

/// Throws `OutOfMemory` or `Error`.
[[noreturn]] void throw_failure(Status status, const char* function);
/// "CUDA_ERROR_INVALID_VALUE (1)"
std::string describe(Status status);

template <class Signature>
struct DriverFunction;

template <class... Parameters>
struct DriverFunction<Status(Parameters...)> {
    /// Throws unless it succeeds.
    void operator()(Parameters... arguments) const {
        if (const Status status = attempt(arguments...); status != success) throw_failure(status, name);
    }

    const char* name;
    Status (*attempt)(Parameters...) = nullptr;
};

// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses)
#define KILN_X(function, version, ...) inline DriverFunction<Status(__VA_ARGS__)> function{#function};
KILN_CUDA_FUNCTIONS(KILN_X)
KILN_NEWER_CUDA_FUNCTIONS(KILN_X)
#undef KILN_X
// NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses)

/// False on a machine without the driver. Throws `Unsupported` for one that is too old.
bool load_driver();

template <auto& release>
struct Release {
    template <class Object>
    void operator()(Object* object) const {
        if (!Drivers::is_lost()) release.attempt(object);
    }
};

template <class Object, auto& release>
using Handle = std::unique_ptr<Object, Release<release>>;

using StreamHandle = Handle<CUstream_st, cuStreamDestroy>;
using EventHandle = Handle<CUevent_st, cuEventDestroy>;
using PoolHandle = Handle<CUmemPoolHandle_st, cuMemPoolDestroy>;
using ModuleHandle = Handle<CUmod_st, cuModuleUnload>;
using GraphHandle = Handle<CUgraph_st, cuGraphDestroy>;
using ExecutableHandle = Handle<CUgraphExec_st, cuGraphExecDestroy>;

/// Calls a function whose first parameter is for its result.
template <class Result, class Raw, class... Parameters>
Result obtain(const DriverFunction<Status(Raw*, Parameters...)>& function,
              std::type_identity_t<Parameters>... arguments) {
    Raw raw{};
    function(&raw, arguments...);
    return Result(raw);
}

/// While this lives, the context is the thread's.
class ContextScope {
public:
    /// A thread that had none may keep it.
    explicit ContextScope(Context context, bool may_stay = false) : callers_(obtain<Context>(cuCtxGetCurrent)) {
        if (callers_ != context) cuCtxSetCurrent(context);
        restores_ = callers_ != context && !(may_stay && callers_ == nullptr);
    }
    ContextScope(const ContextScope&) = delete;
    ContextScope& operator=(const ContextScope&) = delete;
    ~ContextScope() {
        if (restores_) cuCtxSetCurrent.attempt(callers_);
    }

private:
    Context callers_;
    bool restores_;
};

/// While this lives, the thread's calls do not spoil a graph that the program is capturing from some other stream.
class BesideCaptures {
public:
    BesideCaptures() { cuThreadExchangeStreamCaptureMode(&mode_); }
    BesideCaptures(const BesideCaptures&) = delete;
    BesideCaptures& operator=(const BesideCaptures&) = delete;
    ~BesideCaptures() { cuThreadExchangeStreamCaptureMode.attempt(&mode_); }

private:
    int mode_ = relaxed_capture;
};

}  // namespace kiln::detail::cuda
