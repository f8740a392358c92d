#pragma once

#include "runtime/mpi/blocks.hpp"

namespace kiln::detail {

/// Brings a matrix whose rows are spread to ranks that each have some whole columns, and back. Each holds its part row
/// by row.
class Crossing {
public:
    Crossing(Ranks& ranks, std::size_t width, const Layout& type);

    const Blocks& columns() const { return columns_; }
    std::size_t own_width() const { return columns_[ranks_.own()].size(); }

    // Collectives. `rows` has each rank's number of rows. Each lets go of its part as soon as it can.
    MemoryRange to_columns(MemoryRange own_rows, std::span<const std::uint64_t> rows) const;
    MemoryRange to_rows(MemoryRange own_columns, std::span<const std::uint64_t> rows) const;

private:
    /// By rank, the elements that it has of this rank's rows, and those of its rows in this rank's columns.
    std::array<std::vector<std::uint64_t>, 2> counts(std::span<const std::uint64_t> rows) const;

    Ranks& ranks_;
    const Layout& type_;
    /// All ranks but the last few have `usual_width_` columns.
    std::size_t width_, usual_width_;
    Blocks columns_;
};

/// Of each.
std::vector<std::uint64_t> sizes_of(const Blocks& blocks);

}  // namespace kiln::detail
