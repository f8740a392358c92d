// A product as the kernels see it: a batch of pairs of matrices, each a number of lines of one depth.
#pragma once

#include "runtime/algorithm/cores/matmul/parts.hpp"
#include "runtime/algorithm/policy/products.hpp"

#include <kiln/algorithm/matrix.hpp>

namespace kiln::detail {

struct Factors {
    static constexpr std::size_t batch_axes = Shape::max_rank - 2;
    /// From the last axis to the first.
    using PerBatchAxis = std::array<std::int64_t, batch_axes>;

    struct Factor {
        bool runs_along_depth() const;
        /// Along its denser axis.
        bool is_dense() const;

        MemoryRange elements;
        std::size_t lines;
        std::int64_t offset, line_step, depth_step;
        PerBatchAxis batch_steps{};
        /// Among the axes of its array.
        bool is_depth_last = false;
        /// Zeros follow each row, up to a whole pack.
        bool is_padded = false;
    };

    explicit Factors(const Product& product);

    ProductSize size() const;
    /// Makes each factor ideal.
    void copy_for_tiles(Device device, const Product& product);
    std::size_t blocks_of(const ProductPlan& plan) const;
    TracedProduct traced(const ProductPlan& plan) const;

    Type type;
    /// A vector is the first.
    Factor a, b;
    std::size_t depth, batch = 1;
    PerBatchAxis batch_lengths{1, 1, 1, 1};
    /// Of one matrix of the result.
    std::size_t rows, columns;
    bool has_batch_axes;

private:
    bool has_rows_at_multiples_of(std::size_t bytes, const Factor& factor) const;
    /// `Word` has the size of an element.
    template <class Word>
    void copy_in_packs(Factor& factor, bool turns, Device device, const Product& product) const;
    void join_batch_axes(const Product& product);
};

}  // namespace kiln::detail
