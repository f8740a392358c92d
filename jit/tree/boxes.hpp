// The matrices from which a kernel copies boxes. The driver must describe each to the GPU when it launches the kernel.
#pragma once

#include "jit/tree/matrix_instruction.hpp"

namespace kiln::detail {

/// The operands of `start_box_copy`. The matrix starts `start` pieces of 16 bytes after `elements`; with a negative
/// `start`, all of it is zeros. `x` is a multiple of 8.
enum class BoxOperand : std::uint8_t { to, signal, x, y, start, elements, width, height, row_step, box_height, count };

inline constexpr unsigned highest_box = 256;

/// Whether boxes can come from a matrix of 16-bit numbers, in a buffer of so many bytes. Both start at multiples of 16.
constexpr bool can_copy_boxes(std::uint64_t width, std::uint64_t height, std::int64_t row_step,
                              std::uint64_t buffer_bytes) {
    constexpr std::uint64_t longest = (std::uint64_t{1} << 31) - std::uint64_t{2} * highest_box;
    const auto step = static_cast<std::uint64_t>(row_step);
    return width - 1 < longest && height - 1 < longest && step >= width && step < longest && step % 8 == 0 &&
           buffer_bytes / 16 < longest;
}

struct BoxedMatrix {
    /// From the operands of a copy, from `elements` on. All but the last must be the kernel's arguments.
    static BoxedMatrix of(const Tree& tree, std::span<const NodeId> operands);
    friend bool operator==(const BoxedMatrix&, const BoxedMatrix&) = default;

    /// The numbers of those arguments.
    std::size_t elements, width, height, row_step;
    std::uint32_t box_height;
};

/// A copy's `amount` is its matrix's place here.
std::vector<BoxedMatrix> boxed_matrices(const Tree& tree);

}  // namespace kiln::detail
