#include "runtime/drivers/cuda/api.hpp"

#include <kiln/tree/error.hpp>

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>

namespace kiln::detail::cuda {

std::string describe(Status status) {
    const char* name = nullptr;
    return fmt::format("{} ({})", cuGetErrorName.attempt(status, &name) == success ? name : "an unknown error", status);
}

void throw_failure(Status status, const char* function) {
    const std::string failure = fmt::format("{} failed with {}", function, describe(status));
    if (status == out_of_memory)
        throw OutOfMemory(fmt::format("kiln: the device has no room for a buffer: {}.", failure));
    // An illegal address, a timeout, an assertion, and the faults of a stack, an instruction or an alignment.
    constexpr std::array faults_of_kernels{700, 702, 710, 714, 715, 716, 717, 718, 719};
    if (std::ranges::count(faults_of_kernels, status) != 0)
        throw Error(fmt::format("kiln: {}. An earlier kernel has {}, which ruins the CUDA context: this process can "
                                "use neither the GPU nor its "
                                "buffers again. If the kernel is kiln's, KILN_DEVICE=evaluator finds the line.",
                                failure, status == faults_of_kernels.front() ? "used an illegal address" : "failed"));
    throw Error(fmt::format("kiln: {}.", failure));
}

bool load_driver() {
    // Never closed, like the devices that call it.
    void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) return false;
    const auto find = [&]<class Signature>(DriverFunction<Signature>& function, const char* symbol) {
        function.attempt = reinterpret_cast<Signature*>(dlsym(library, symbol));
        return function.attempt != nullptr;
    };
#define KILN_X(function, version, ...)                                                                                 \
    if (!find(function, #function version))                                                                            \
        throw Unsupported("it lacks " #function ". kiln needs a driver for CUDA 11.5 or later");
    KILN_CUDA_FUNCTIONS(KILN_X)
#undef KILN_X
#define KILN_X(function, version, ...) find(function, #function version);
    KILN_NEWER_CUDA_FUNCTIONS(KILN_X)
#undef KILN_X
    return true;
}

}  // namespace kiln::detail::cuda
