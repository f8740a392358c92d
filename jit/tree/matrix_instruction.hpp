// What `Op::matrix` does: the matrix instructions of NVIDIA's GPUs, and the copies that feed them.
//
// Lane `4 * g + t` of a subgroup of 32 holds these parts of a block. In each, a *word* is two neighbouring 16-bit
// numbers or one `double`, so that a block is 16 or 8 deep.
//
//   a factor's 16 lines   4 words: word t of lines g and g + 8, then word t + 4 of those
//   16 x 8 totals         4 numbers: columns 2 * t and 2 * t + 1 of row g, then of row g + 8
#pragma once

#include "jit/tree/tree.hpp"

#include <bit>

namespace kiln::detail {

/// Which of them a device has. Each level includes those before it.
enum class MatrixInstructions : std::uint8_t { none, by_subgroups, by_squads, with_boxes };

/// Four subgroups that multiply together.
inline constexpr unsigned squad_size = 128;
/// A squad reads *bands* in shared memory: lines of 64 numbers of 16 bits, from a multiple of 1,024 bytes on. In line n
/// the piece of 16 bytes that has the number k lies at `k ^ n % 8`.
inline constexpr unsigned band_width = 64, band_alignment = 1024;

struct MatrixInstruction {
    enum class Kind : std::uint8_t {
        /// From a global pointer, the second operand, to a shared one, `amount` bytes. Zeros unless the third holds.
        start_copy,
        /// Ends a batch of this work-item's copies.
        close_copies,
        /// Until at most `amount` batches are on their way. With `for_squads`, squads and copies of boxes then see
        /// the rest, and all else that the work-item has written to shared memory.
        await_copies,
        /// A *signal* is a word of shared memory. It fires when `amount` arrivals, and all the bytes that they expect,
        /// have come, and then starts again.
        make_signal,
        /// Arrives at a signal, with a number of bytes.
        expect_bytes,
        /// Copies a *box* of a matrix to a band, and counts its bytes at a signal. See boxes.hpp.
        start_box_copy,
        /// While the parity of the times that a signal has fired is the second operand.
        await_signal,
        /// A word, of two 16-bit numbers. The assembler then rounds both of them with one instruction.
        make_word,
        /// A factor's 16 lines. Lanes 8 * k to 8 * k + 7 point at the eight rows of 16 bytes that give word k. With
        /// `first_is_transposed`, each such square is transposed.
        load_block,
        /// A factor's four words, the two words of the other's lines 0 to 7, and the totals, to which it adds.
        multiply_blocks,
        /// Starts to add a product that is 64 deep to a squad's totals: 16 rows for each subgroup, and 8 columns for
        /// each four. Before them come the factors' bands. A line of those runs along the depth, or for a transposed
        /// factor across it, with a band for each 64 rows or columns. Those of the second factor are `64 * amount`
        /// lines apart. With `first_is_in_registers`, that factor is the 16 words of a subgroup's own four blocks. With
        /// `starts_anew` no totals are passed, and they are taken as zeros.
        start_product,
        /// Until at most `amount` products are on their way. It passes the totals through.
        await_products,
    };
    enum Flag : std::uint8_t {
        no_flags = 0,
        first_is_transposed = 1,
        second_is_transposed = 2,
        for_squads = 4,
        first_is_in_registers = 8,
        starts_anew = 16
    };

    static MatrixInstruction of(const Node& node) { return std::bit_cast<MatrixInstruction>(node.data); }
    bool has(Flag flag) const { return (flags & flag) != 0; }
    /// Of `start_product`: the operands that its first factor takes.
    unsigned operands_of_first() const { return has(first_is_in_registers) ? band_width / 4 : 1; }
    bool works_on_bands() const { return kind == Kind::start_box_copy || kind == Kind::start_product; }
    bool is_collective() const { return kind >= Kind::load_block; }

    Kind kind;
    /// Of the factors.
    Type type = Type::none;
    std::uint8_t amount = 0, flags = 0;
    std::uint16_t operands = 0, results = 0;
};

}  // namespace kiln::detail
