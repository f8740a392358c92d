// kiln's part of with_cuda.cu. It needs no header of CUDA's.
#include <kiln/cuda.hpp>
#include <kiln/kiln.hpp>

using namespace kiln;

void smooth_and_accumulate(cu::Stream stream, float* values, std::size_t size) {
    const Queue queue = cu::adopt(stream);
    const Span<float> x = cu::adopt(values, size, queue.device());
    inclusive_scan((x + reversed(x)) / 2, x);
}
