// A row belongs to the rank that has its first entry. That rank numbers the columns anew: first come those of its own
// block of the other factor, and then the *ghosts*, which it gets from other ranks for each product.
#include "runtime/algorithm/scattered_output.hpp"
#include "runtime/mpi/flight.hpp"
#include "runtime/mpi/orders.hpp"
#include "runtime/mpi/spreading.hpp"
#include "runtime/mpi/steps.hpp"

#include <algorithm>

namespace kiln::detail {
namespace {

using Indices = std::vector<std::int64_t>;

/// This rank's block of these, on the host. A collective.
Indices own_block_of(Ranks& ranks, const AnyIndices& indices, const Blocks& blocks, Location where) {
    const auto stored = Storage::view<std::int64_t>(spread_scratch(ranks, blocks, sizeof(std::int64_t)));
    assign(stored, window(indices, 0, stored.size()), {}, where);
    Indices own;
    ranks.attempt([&] {
        own = Storage::view<std::int64_t>(holding_of(Storage::of(stored), ranks, sizeof(std::int64_t)).own).to_vector();
    });
    ranks.agree();
    return own;
}

Blocks blocks_starting_at(const Indices& starts, std::size_t end) {
    Blocks blocks;
    for (std::size_t k = 0; k < starts.size(); ++k)
        blocks.push_back({starts[k], k + 1 < starts.size() ? starts[k + 1] : static_cast<std::int64_t>(end)});
    return blocks;
}

/// In 32 bits if they fit.
AnyIndices uploaded(std::span<const std::int64_t> indices, std::int64_t base, Device device) {
    const auto as = [&]<class T>(T) {
        std::vector<T> all;
        all.reserve(indices.size());
        for (const std::int64_t index : indices) all.push_back(static_cast<T>(index - base));
        return AnyIndices(Buffer<T>(all, device));
    };
    return indices.empty() || std::ranges::max(indices) - base <= INT32_MAX ? as(std::int32_t{}) : as(std::int64_t{});
}

class RowsOfRank final : public SpreadRows {
public:
    RowsOfRank(Ranks& ranks, const Shape& shape, const AnyIndices& offsets, const AnyIndices& columns,
               const MemoryRange& values, Location where)
        : ranks_(ranks), shape_(shape), entry_size_(values.bytes / std::max(columns.size(), std::size_t{1})),
          of_factor_(even_blocks(shape[1], ranks.count())) {
        const std::size_t own = ranks.own(), entries = columns.size();
        const Blocks held = is_spread(values) && entries != 0 ? holding_of(values, ranks, entry_size_).blocks
                                                              : even_blocks(entries, ranks.count());
        rows_ = rows_starting_in(held, own_block_of(ranks, offsets, even_blocks(shape[0], ranks.count()), where));
        Indices starts = own_block_of(ranks, offsets, rows_, where),
                firsts = ranks.gather(starts.empty() ? std::int64_t{-1} : starts.front());
        for (std::size_t rank = firsts.size(); rank-- > 0;)
            if (firsts[rank] < 0)
                firsts[rank] = rank + 1 < firsts.size() ? firsts[rank + 1] : static_cast<std::int64_t>(entries);
        const Blocks of_rows = blocks_starting_at(firsts, entries);
        starts.push_back(of_rows[own].end);

        Indices own_columns = own_block_of(ranks, columns, of_rows, where);
        const Indices ghosts = renumber(own_columns);
        ghosts_ = ghosts.size();
        orders_ = std::make_unique<Orders>(ranks, of_factor_, ghosts);

        // Only the last row that has entries can end in another rank's block.
        const auto whole_rows =
            static_cast<std::size_t>(std::ranges::upper_bound(starts.begin() + 1, starts.end(), held[own].end) -
                                     starts.begin()) -
            1;
        cut_entries_ = ranks.gather(Interval{starts[whole_rows], starts.back()});
        ranks.attempt([&] {
            for (const Interval rows :
                 {interval(0, whole_rows), interval(whole_rows, starts.size() - 1 - whole_rows)}) {
                const Interval its{starts[rows.first()], starts[rows.first() + rows.size()]};
                const SparsePattern pattern(
                    {rows.size(), of_factor_[own].size() + ghosts_},
                    uploaded(std::span(starts).subspan(rows.first(), rows.size() + 1), its.begin, ranks.device()),
                    uploaded(std::span(own_columns).subspan(its.first() - of_rows[own].first(), its.size()), 0,
                             ranks.device()),
                    {MemoryRange{nullptr, 0, its.size()}, &layout_of<std::uint8_t>}, where);
                parts_.push_back({pattern, rows, its});
            }
        });
        ranks.agree();
    }

    void multiply(const MemoryRange& values, const AlgorithmCall& x, const Destination& out,
                  Multiply here) const override {
        if (out.is_scattered()) {
            const ScatteredOutput dense(out, ScatteredOutput::Needs::nothing, x.plan, x.where);
            multiply(values, x, dense.contiguous(), here);
            return dense.write_back();
        }
        const QueueScope queue(x.plan.queue);
        Ranks* ranks = &ranks_;
        note_ranks(ranks, values, Purpose::reads);
        for (const Column& column : out.columns) note_ranks(ranks, column.elements, Purpose::writes);
        const std::size_t own = ranks_.own(), width = out.size() / shape_[0], size = x.type.size,
                          in_block = of_factor_[own].size() * width, beyond = ghosts_ * width;
        const Destination factor(spread_scratch(ranks_, scaled(of_factor_, width), size, beyond), x.type);
        run_map(x, &factor);
        const MemoryRange with_ghosts = slice(SpreadMemory::of(factor.columns.front().elements).with_margin(beyond),
                                              beyond, in_block + beyond, size);
        Transfers transfers = orders_->packed(with_ghosts, x.type, width, slice(with_ghosts, in_block, beyond, size));

        std::array<MemoryRange, 2> entries;
        if (values.bytes != 0) {
            const Holding held = holding_of(values, ranks_, entry_size_);
            const auto from_block = [&](Interval some) {
                const Interval within = clipped({some}, held.blocks[own]).front();
                return slice(held.own, within.first(), within.size(), entry_size_);
            };
            entries = {from_block(parts_[0].entries),
                       is_spread(values) ? scratch_on_all(ranks_, cut_entries_[own].size(), entry_size_)
                                         : from_block(parts_[1].entries)};
            if (is_spread(values)) add_transfers(transfers, ranks_, {cut_entries_, entries[1]}, held, entry_size_);
        }
        Flight(ranks_, transfers).land();
        const Plan plan = plan_here(ranks_, x.plan);
        write_blocks(ranks_, out, scaled(rows_, width), [&](const Destination& totals) {
            for (std::size_t k = 0; k < parts_.size(); ++k)
                if (const Interval rows = parts_[k].rows; rows.size() != 0)
                    here(parts_[k].pattern, entries[k], with_ghosts,
                         totals.slice(rows.first() * width, rows.size() * width), plan);
        });
    }

private:
    struct Part {
        SparsePattern pattern;
        /// Among this rank's, and among all.
        Interval rows, entries;
    };

    /// `starts` are this rank's part of all rows' offsets.
    Blocks rows_starting_in(const Blocks& entries, const Indices& starts) const {
        std::vector<std::uint64_t> before;
        for (const Interval block : entries)
            before.push_back(
                static_cast<std::uint64_t>(std::ranges::lower_bound(starts, block.begin) - starts.begin()));
        ranks_.add_up(std::span(before));
        return blocks_starting_at({before.begin(), before.end()}, shape_[0]);
    }

    /// Returns the ghosts.
    Indices renumber(Indices& columns) const {
        const Interval block = of_factor_[ranks_.own()];
        const auto is_ghost = [&](std::int64_t column) { return column < block.begin || column >= block.end; };
        Indices ghosts;
        std::ranges::copy_if(columns, std::back_inserter(ghosts), is_ghost);
        std::ranges::sort(ghosts);
        ghosts.erase(std::ranges::unique(ghosts).begin(), ghosts.end());
        for (std::int64_t& column : columns)
            column =
                (is_ghost(column) ? block.end + (std::ranges::lower_bound(ghosts, column) - ghosts.begin()) : column) -
                block.begin;
        return ghosts;
    }

    Ranks& ranks_;
    Shape shape_;
    std::size_t entry_size_, ghosts_ = 0;
    Blocks of_factor_, rows_, cut_entries_;
    std::unique_ptr<Orders> orders_;
    /// The rows that lie whole in this rank's block of the values, and the others.
    std::vector<Part> parts_;
};

}  // namespace

std::shared_ptr<const SpreadRows> rows_over_ranks(Ranks& ranks, const Shape& shape, const AnyIndices& offsets,
                                                  const AnyIndices& columns, const MemoryRange& values,
                                                  Location where) {
    return std::make_shared<RowsOfRank>(ranks, shape, offsets, columns, values, where);
}

}  // namespace kiln::detail
