// A libcuda.so.1 whose device memory is the host's, and whose kernels do nothing. Its controls are a `FailingDriver`.
#include "failing_driver.hpp"

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string_view>
#include <utility>

extern "C" {
FailingDriver failing_driver;
}

namespace {

using Handle = void*;

Handle current_context;

int status_of(const char* name) {
    FailingDriver& driver = failing_driver;
    if (driver.calls++ != driver.failing_call && !(driver.stays_broken && driver.failed != nullptr)) return 0;
    driver.failed = name;
    return driver.status;
}

/// Every object is memory, so that valgrind or a sanitizer would see its use after its end.
void make(Handle* made, std::size_t bytes = 1) {
    *made = std::calloc(bytes, 1);
    ++failing_driver.references;
}

int destroy(Handle object) {
    std::free(object);
    --failing_driver.references;
    return 0;
}

template <class T>
void fill(T* first, T value, std::size_t count) {
    while (count-- > 0) first[count] = value;
}

int attribute(int question) {
    const std::map<int, int> answers{
        {1, 1024}, {2, 1024},       {3, 1024},
        {4, 64},   {16, 8},         {75, 9},
        {76, 0},   {97, 227 << 10}, {115, std::getenv("KILN_TEST_LACKS") == nullptr ? 1 : 0}};
    return answers.at(question);
}

bool captures_into_a_node;

}  // namespace

// A C function may be given more arguments than it names.
#define KILN_CALL(name, parameters, effect)                                                                            \
    extern "C" int name parameters {                                                                                   \
        const int status = status_of(#name);                                                                           \
        if (status == 0) effect;                                                                                       \
        return status;                                                                                                 \
    }
#define KILN_IDLE(name) KILN_CALL(name, (), {})
#define KILN_MAKER(name) KILN_CALL(name, (Handle * made), make(made))
#define KILN_ALLOCATOR(name) KILN_CALL(name, (Handle * made, std::size_t bytes), make(made, bytes))
#define KILN_DESTROYER(name)                                                                                           \
    extern "C" int name(Handle object) { return destroy(object); }

// NOLINTBEGIN(readability-identifier-naming)
// clang-format off
KILN_IDLE(cuInit) KILN_IDLE(cuCtxSynchronize) KILN_IDLE(cuStreamSynchronize) KILN_IDLE(cuStreamWaitEvent)
KILN_IDLE(cuStreamBeginCapture_v2) KILN_IDLE(cuEventRecord) KILN_IDLE(cuEventSynchronize) KILN_IDLE(cuEventQuery)
KILN_IDLE(cuMemPoolSetAttribute) KILN_IDLE(cuFuncSetAttribute) KILN_IDLE(cuLaunchKernel) KILN_IDLE(cuGraphLaunch)
KILN_IDLE(cuPointerGetAttributes) KILN_IDLE(cuStreamIsCapturing) KILN_IDLE(cuGraphConditionalHandleCreate)
KILN_IDLE(cuDeviceGet) KILN_IDLE(cuCtxGetDevice) KILN_IDLE(cuLaunchKernelEx)
KILN_MAKER(cuStreamCreate) KILN_MAKER(cuEventCreate) KILN_MAKER(cuMemPoolCreate) KILN_MAKER(cuModuleLoadDataEx)
KILN_MAKER(cuGraphCreate) KILN_MAKER(cuGraphInstantiateWithFlags)
KILN_ALLOCATOR(cuMemAlloc_v2) KILN_ALLOCATOR(cuMemAllocHost_v2) KILN_ALLOCATOR(cuMemAllocFromPoolAsync)
KILN_DESTROYER(cuStreamDestroy_v2) KILN_DESTROYER(cuEventDestroy_v2) KILN_DESTROYER(cuMemPoolDestroy)
KILN_DESTROYER(cuModuleUnload) KILN_DESTROYER(cuGraphDestroy) KILN_DESTROYER(cuGraphExecDestroy)
KILN_DESTROYER(cuMemFree_v2) KILN_DESTROYER(cuMemFreeHost) KILN_DESTROYER(cuMemFreeAsync)
KILN_CALL(cuDriverGetVersion, (int* version), *version = 13'000)
KILN_CALL(cuDeviceGetCount, (int* count), *count = 1)
KILN_CALL(cuDeviceGetName, (char* name, int room), std::string_view("stand-in").copy(name, static_cast<std::size_t>(room)))
KILN_CALL(cuDeviceGetAttribute, (int* answer, int question), *answer = attribute(question))
KILN_CALL(cuDeviceTotalMem_v2, (std::size_t* bytes), *bytes = std::size_t{1} << 30)
KILN_CALL(cuDevicePrimaryCtxRetain, (Handle* context), *context = &failing_driver)
KILN_CALL(cuCtxGetCurrent, (Handle* context), *context = current_context)
KILN_CALL(cuStreamGetCtx, (Handle, Handle* context), *context = &failing_driver)
KILN_CALL(cuEventElapsedTime, (float* milliseconds), *milliseconds = 1)
KILN_CALL(cuModuleGetFunction, (Handle* function, Handle module), *function = module)
KILN_CALL(cuFuncGetAttribute, (int* answer, int question), *answer = question == 0 ? 1024 : 0)
KILN_CALL(cuMemcpyAsync, (void* to, const void* from, std::size_t bytes), std::memcpy(to, from, bytes))
KILN_CALL(cuMemsetD8Async, (std::uint8_t* to, std::uint8_t value, std::size_t count), fill(to, value, count))
KILN_CALL(cuMemsetD16Async, (std::uint16_t* to, std::uint16_t value, std::size_t count), fill(to, value, count))
KILN_CALL(cuMemsetD32Async, (std::uint32_t* to, std::uint32_t value, std::size_t count), fill(to, value, count))
KILN_CALL(cuStreamBeginCaptureToGraph, (), captures_into_a_node = true)
KILN_CALL(cuGraphAddNode, (Handle*, Handle, Handle, std::size_t, Handle* node), node[4] = static_cast<Handle>(&current_context))
    // clang-format on

    extern "C" int cuStreamEndCapture(Handle /*stream*/, Handle* graph) {
    const bool makes_graph = !std::exchange(captures_into_a_node, false);
    const int status = status_of("cuStreamEndCapture");
    if (status == 0 && makes_graph) make(graph);
    return status;
}

// These three only touch the thread's own state.

extern "C" int cuCtxSetCurrent(Handle context) {
    current_context = context;
    return 0;
}

extern "C" int cuThreadExchangeStreamCaptureMode() { return 0; }

extern "C" int cuGetErrorName(int /*status*/, const char** name) {
    *name = "CUDA_ERROR_OF_THE_STAND_IN";
    return 0;
}
// NOLINTEND(readability-identifier-naming)
