#pragma once

#include "runtime/algorithm/cores/matmul/parts.hpp"
#include "runtime/algorithm/policy/products.hpp"

namespace kiln::detail {

struct TilesKernel {
    void operator()() const;

    TracedProduct product;
    ProductOutput output;
    GpuTiles tiles;
    std::optional<LastGroupAdds> last_group;
    /// The most totals that a work-item gives the functor at once.
    unsigned finished_together;
};

/// The first factor is the vector.
struct LinesProductKernel {
    void operator()() const;

    TracedProduct product;
    ProductOutput output;
    std::optional<LastGroupAdds> last_group;
    /// Of the work-items that read consecutive packs.
    Value<int> neighbours_shift;
    bool takes_packs;
};

struct ShallowKernel {
    void operator()() const;

    TracedProduct product;
    ProductOutput output;
};

/// If the first factor is a vector, the result may be a row or a column.
struct StripsKernel {
    void operator()() const;

    TracedProduct product;
    ProductOutput output;
    CpuStrips strips;
    Index chunk_depth;
    bool is_for_vector;
    /// The output takes the totals as they are.
    bool is_plain;
};

/// Adds the partial totals of split sums, in a fixed order.
struct PartialTotalsKernel {
    void operator()() const;

    Index splits;
    ProductOutput output;
    /// So many work-items have neighbouring results, and there are `parts` for each.
    unsigned neighbours, parts;
};

}  // namespace kiln::detail
