#include "runtime/drivers/cuda/tensor_maps.hpp"

#include "runtime/drivers/cuda/memory.hpp"

namespace kiln::detail::cuda {

// The third axis has an element for each piece of the buffer, so that one map serves any batch of matrices.
TensorMap tensor_map_for(const BoxedMatrix& matrix, std::span<const Argument> arguments) {
    constexpr int of_16_bits = 1, not_interleaved = 0, swizzles_128_bytes = 3, fetches_128_bytes = 2, fills_zeros = 0;
    constexpr std::uint64_t piece = 16;
    const Argument& elements = arguments[matrix.elements];
    const std::array<std::uint64_t, 3> lengths{arguments[matrix.width].bits, arguments[matrix.height].bits,
                                               elements.bytes / piece + 1};
    const std::array<std::uint64_t, 2> steps{2 * arguments[matrix.row_step].bits, piece};
    const std::array<std::uint32_t, 3> box{band_width, matrix.box_height, 1}, every_element{1, 1, 1};
    return obtain<TensorMap>(cuTensorMapEncodeTiled, of_16_bits, lengths.size(), base_of(elements) + elements.bits,
                             lengths.data(), steps.data(), box.data(), every_element.data(), not_interleaved,
                             swizzles_128_bytes, fetches_128_bytes, fills_zeros);
}

}  // namespace kiln::detail::cuda
