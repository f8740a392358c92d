// How a matrix product is cut up, and what computes the parts.
#pragma once

#include "jit/tree/needs.hpp"
#include "runtime/algorithm/policy/policy.hpp"

#include <algorithm>
#include <variant>

namespace kiln::detail {

/// A factor has a *line* for each row of the result, or for each column, and its lines are `depth` long.
struct ProductSize {
    struct Factor {
        /// Whether its neighbours in memory are those of one line.
        bool runs_along_depth;
        /// Whether it can be read 16 bytes at a time.
        bool takes_packs;
        /// Whether its rows start at multiples of 64 bytes too.
        bool has_aligned_rows;
        /// Whether the tensor copy engine can read it.
        bool takes_boxes;
    };

    /// As a GPU's quickest kernels want it. Those without matrix instructions read packs of neighbouring lines.
    bool is_ideal(const Factor& factor) const {
        if (is_small_float(type)) return factor.has_aligned_rows;
        return factor.takes_packs && (type != Type::f32 || !factor.runs_along_depth);
    }

    bool takes_boxes() const { return a.takes_boxes && b.takes_boxes; }

    Type type;
    std::size_t batch, rows, depth, columns;
    Factor a, b;
    bool can_be_copied;
    /// The user's, through which the totals go.
    bool has_functor = false;
};

/// A GPU's group has tiles of both factors in shared memory, and the totals of one block in its registers.
struct GpuTiles {
    /// What multiplies. The group has `down` x `across` of them for each of the `slices` of a tile's depth.
    enum class Unit : std::uint8_t { work_item, subgroup, squad };

    /// After each row of a tile that is turned on its way.
    static constexpr unsigned padding = 4;

    unsigned group_size() const {
        return down * across * slices * (unit == Unit::work_item ? 1 : unit == Unit::subgroup ? 32 : squad_size);
    }
    bool is_alone_on_its_core() const { return unit == Unit::squad && resident_groups == 1; }
    /// The type in shared memory.
    Type staged_type(Type factors) const {
        return unit == Unit::work_item && is_small_float(factors) ? Type::f32 : factors;
    }
    /// The elements that a tile with so many lines takes.
    unsigned room_for(unsigned lines) const { return (lines + (lies_across ? padding : 0)) * depth; }
    std::size_t stage_bytes(Type factors) const {
        return std::size_t{room_for(rows) + room_for(columns)} * size_of(staged_type(factors));
    }

    Unit unit;
    unsigned rows, columns, depth, down, across, slices, stages, resident_groups;
    bool takes_packs = false;
    /// Otherwise the next tiles wait in registers, and there are two stages.
    bool copies_in_background = false;
    /// By the tensor copy engine.
    bool copies_boxes = false;
    /// A tile lies across the depth, whichever way its factor does.
    bool lies_across = false;
    /// A group takes one block after another, and starts each one's copies before it writes the last.
    bool persists = false;
};

/// On a GPU, a matrix times one vector. `neighbours` work-items read consecutive packs.
struct GpuLines {
    static constexpr unsigned group_size = 256;

    /// Several share the loads of the vector.
    static constexpr std::size_t lines_of_a_work_item(bool runs_along_depth, std::size_t pack) {
        return runs_along_depth ? 1 : pack == 1 ? 4 : pack;
    }

    std::size_t neighbours;
    bool takes_packs;
};

/// On a GPU, a product of few terms. A work-item has one column of a block, and some of its rows.
struct GpuShallow {
    static constexpr unsigned group_size = 256, rows_of_a_work_item = 8, deepest = 16;
};

/// A CPU has a *strip* of totals in its registers.
struct CpuStrips {
    enum class Method : std::uint8_t {
        /// A vector has neighbouring columns. Both factors are copied, a part at a time, to memory that stays in the
        /// cache.
        staged,
        /// The same, but they are read where they lie.
        in_place,
        /// A vector has neighbouring terms of one total. One factor may have to be copied for that.
        dots,
    };

    static constexpr unsigned most_staged_for_dots = 8192, fewest_turned_in_squares = 3;

    static constexpr unsigned staged_depth(unsigned lanes) { return lanes == 1 ? 32 : 128; }

    bool is_thin() const { return most_rows == rows; }
    /// Of the strips that take a block's last rows.
    unsigned low_rows() const { return divide_up(rows, 3U); }

    Method method;
    unsigned lanes, rows, vectors;
    /// Of a block.
    unsigned most_rows, most_columns;
    /// The factors are exchanged, and the totals are those of the transposed result.
    bool is_turned;
};

struct ProductPlan {
    std::size_t splits_of(std::size_t depth) const { return std::max(divide_up(depth, split_depth), std::size_t{1}); }

    std::variant<GpuTiles, GpuLines, GpuShallow, CpuStrips> method;
    std::size_t block_rows, block_columns;
    /// The terms that one group adds. The sums of several such groups take a second launch, unless the last one adds
    /// them.
    std::size_t split_depth;
    /// Those that are not `ideal`.
    bool copies_factors = false;
    bool last_group_adds = false;
    /// Where there are more parts, a group takes several.
    std::size_t most_groups = unlimited;
    /// The terms that a CPU adds in registers: a power of two.
    std::size_t chunk_depth = 0;
};

/// For the estimates of time.
inline double real(std::size_t number) { return static_cast<double>(number); }

// A product with a vector has that as its first factor.
ProductPlan plan_product_for_gpu(const ProductSize& size, const Backend& device);
ProductPlan plan_product_for_cpu(const ProductSize& size, const Backend& device);

}  // namespace kiln::detail
