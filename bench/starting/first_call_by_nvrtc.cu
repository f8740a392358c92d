#include "stopwatch.hpp"

#include <nvrtc.h>

#include <string>
#include <vector>

// Any failure leaves a wrong result.
int main() {
    constexpr std::size_t size = bench::first_call_size;
    float *x = nullptr, *y = nullptr, *z = nullptr;
    for (float** array : {&x, &y, &z}) {
        cudaMalloc(array, size * sizeof(float));
        cudaMemcpy(*array, std::vector(size, 1.0F).data(), size * sizeof(float), cudaMemcpyHostToDevice);
    }
    cudaDeviceProp card{};
    cudaGetDeviceProperties(&card, 0);
    const std::string architecture = "-arch=sm_" + std::to_string(10 * card.major + card.minor);
    return bench::print_seconds_of([&] {
        constexpr const char* source =
            "extern \"C\" __global__ void f(float* z, const float* x, const float* y) {"
            "    const int i = blockIdx.x * blockDim.x + threadIdx.x; z[i] = 2.0f * x[i] + sinf(y[i]); }";
        nvrtcProgram program = nullptr;
        nvrtcCreateProgram(&program, source, "f.cu", 0, nullptr, nullptr);
        const char* options[] = {architecture.c_str(), "-minimal"};
        nvrtcCompileProgram(program, 2, options);
        std::size_t bytes = 0;
        nvrtcGetCUBINSize(program, &bytes);
        std::string code(bytes, 0);
        nvrtcGetCUBIN(program, code.data());
        cudaLibrary_t library = nullptr;
        cudaLibraryLoadData(&library, code.data(), nullptr, nullptr, 0, nullptr, nullptr, 0);
        cudaKernel_t kernel = nullptr;
        cudaLibraryGetKernel(&kernel, library, "f");
        void* arguments[] = {&z, &x, &y};
        cudaLaunchKernel(kernel, size / 256, 256, arguments, 0, nullptr);
        float result = 0;
        cudaMemcpy(&result, z + 7, sizeof result, cudaMemcpyDeviceToHost);
        return result;
    });
}
