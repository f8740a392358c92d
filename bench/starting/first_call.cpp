// first_call ROUTE | opencl
#include "stopwatch.hpp"

#include <kiln/kiln.hpp>
#include <kiln/opencl.hpp>

int main(int /*argc*/, char** argv) try {
    using namespace kiln;
    using bench::first_call_size;
    const bool is_by_hand = std::string_view(argv[1]) == "opencl";
    const Device device = find_device(is_by_hand ? "spirv" : argv[1]);
    Buffer<float> x(first_call_size, 1, device), y = x.clone(), z = x.clone();
    device.wait();
    return bench::print_seconds_of([&] {
        constexpr const char* source =
            "__kernel void f(__global float* z, __global const float* x, __global const float* y) {"
            "    const size_t i = get_global_id(0); z[i] = 2.0f * x[i] + sin(y[i]); }";
        using Signature = void(GlobalPointer<float>, GlobalPointer<const float>, GlobalPointer<const float>);
        if (is_by_hand) launch(Range{first_call_size}, Kernel<Signature>(opencl::build(source, "f", device)), z, x, y);
        else z = 2.0F * x + sin(y);
        return z.get(7);
    });
} catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
}
