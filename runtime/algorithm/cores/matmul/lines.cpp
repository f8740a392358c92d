// Products that read each element once: of a matrix and a vector on a GPU, and the sums of partial totals.
#include "jit/tree/builder.hpp"
#include "runtime/algorithm/cores/matmul/kernels.hpp"

#include <kiln/lang/group.hpp>

namespace kiln::detail {
namespace {

/// Part 0 gets the sums over all `parts`, whose work-items lie `apart`.
template <class T>
void add_parts(Numbers<T>& totals, unsigned group_size, const Value<int>& part, const Value<int>& parts,
               const Value<int>& apart) {
    const SharedPointer<T> own = shared<T>(totals.size() * group_size) + local_id();
    Value<int> half = parts >> 1;
    while_([&] { return half > 0; },
           [&] {
               if_((part >= half) & (part < 2 * half), [&] {
                   for (std::size_t k = 0; k < totals.size(); ++k) own[k * group_size] = totals[k];
               });
               barrier();
               if_(part < half, [&] {
                   for (std::size_t k = 0; k < totals.size(); ++k)
                       totals[k] += own[half * apart + static_cast<int>(k * group_size)];
               });
               half >>= 1;
           });
}

template <class T>
class LinesProduct {
public:
    explicit LinesProduct(const LinesProductKernel& kernel)
        : kernel_(kernel), vector_(kernel.product.a), matrix_(kernel.product.b),
          block_(kernel.product.part(group_id())),
          pack_(kernel.takes_packs ? 16 / static_cast<unsigned>(matrix_.elements.element_type().size) : 1),
          totals_(GpuLines::lines_of_a_work_item(matrix_.runs_along_depth, pack_)) {}

    void run() {
        constexpr int group = GpuLines::group_size;
        const bool is_along = matrix_.runs_along_depth;
        const Value<int> own = cast<int>(local_id()), &shift = kernel_.neighbours_shift;
        const Value<int> neighbours = 1 << shift, low = own & (neighbours - 1), high = own >> shift;
        const Value<int> part = is_along ? low : high, parts = is_along ? neighbours : Value<int>(group >> shift);
        const Index& count = kernel_.product.columns;
        for (int k = 0; k < static_cast<int>(totals_.size()); ++k)
            lines_.push_back(block_.left + (is_along     ? high
                                            : pack_ == 1 ? Value<int>(low + k * neighbours)
                                                         : Value<int>(low * static_cast<int>(pack_) + k)));
        const int terms = is_along ? static_cast<int>(pack_) : 1;
        if_(lines_.front() < count, [&] { add_terms(block_.begin + part * terms, parts * terms); });
        add_parts(totals_, group, part, parts, is_along ? Value<int>(1) : neighbours);
        // Each result goes to a work-item of its own, so that the functor's loads are in flight together.
        const auto results = shared<T>(totals_.size() * group);
        if_(part == 0, [&] {
            for (std::size_t k = 0; k < totals_.size(); ++k) results[lines_[k] - block_.left] = totals_[k];
        });
        barrier();
        for (const Index k : range(own, min(count - block_.left, kernel_.product.block_columns), group))
            kernel_.output.write(block_.split, block_.batch * count + block_.left + k, as_any<T>(results[k]));
        if (kernel_.last_group) kernel_.last_group->finish(kernel_.product, block_, kernel_.output);
    }

private:
    void add_terms(Index k, const Index& apart) {
        const std::int64_t loads = pack_ == 1 && totals_.size() == 1       ? 16
                                   : pack_ > 1 && matrix_.runs_along_depth ? 4
                                   : pack_ == 1                            ? 6
                                                                           : 8;
        Numbers<T> carried(kernel_.product.is_long ? totals_.size() : 0);
        while_([&] { return k + (loads - 1) * apart < block_.end; },
               [&] {
                   add_step(k, apart, loads, false);
                   for (std::size_t j = 0; j < carried.size(); ++j) carry(carried[j], totals_[j]);
                   k += loads * apart;
               });
        constexpr std::int64_t last_loads = 4;
        for (const Index rest : range(k, block_.end, last_loads * apart)) add_step(rest, apart, last_loads, true);
        for (std::size_t j = 0; j < carried.size(); ++j) totals_[j] += carried[j];
    }

    /// Where a pack may lie beyond the end, the first is read in its place.
    void add_step(const Index& first, const Index& apart, std::int64_t loads, bool may_end) {
        const bool is_along = matrix_.runs_along_depth;
        std::vector<std::pair<Items, Items>> packs;
        for (std::int64_t j = 0; j < loads; ++j) {
            const Index k = may_end ? Index(select(first + j * apart < block_.end, first + j * apart, first))
                                    : Index(first + j * apart);
            Items of_matrix;
            for (std::size_t own = 0; own < totals_.size(); own += pack_) {
                const Index line = own == 0 ? lines_[own] : min(lines_[own], kernel_.product.columns - 1);
                std::ranges::move(matrix_.elements.load_pack(block_.b_start + matrix_.distance_to(line, k), pack_),
                                  std::back_inserter(of_matrix));
            }
            packs.emplace_back(
                std::move(of_matrix),
                vector_.elements.load_pack(block_.a_start + vector_.distance_to(0, k), is_along ? pack_ : 1));
        }
        Builder::current().add({.op = Op::fence});
        for (std::int64_t j = 0; j < loads; ++j) {
            const auto& [of_matrix, of_vector] = packs[static_cast<std::size_t>(j)];
            if_(may_end ? Value<bool>(first + j * apart < block_.end) : Value<bool>(true), [&] {
                for (std::size_t k = 0; k < of_matrix.size(); ++k)
                    totals_[is_along ? 0 : k] +=
                        matrix_.number<T>(of_matrix[k]) * vector_.number<T>(of_vector[is_along ? k : 0]);
            });
        }
    }

    const LinesProductKernel& kernel_;
    const TracedFactor &vector_, &matrix_;
    ProductPart block_;
    unsigned pack_;
    Numbers<T> totals_;
    std::vector<Index> lines_;
};

template <class T>
void add_partial_totals(const PartialTotalsKernel& kernel) {
    const std::int64_t neighbours = kernel.neighbours, parts = kernel.parts;
    const Index own = local_id(), &size = kernel.output.size;
    const Index part = parts == 1 ? Index(0) : Index(own >> std::countr_zero(kernel.neighbours)),
                index = group_id() * neighbours + (parts == 1 ? own : Index(own & (neighbours - 1)));
    Numbers<T> total(1);
    if_(index < size, [&] { total.front() = kernel.output.sum_of_splits(index, part, kernel.splits, parts).as<T>(); });
    if (parts > 1)
        add_parts<T>(total, kernel.neighbours * kernel.parts, cast<int>(part), static_cast<int>(parts),
                     static_cast<int>(neighbours));
    if_((part == 0) & (index < size), [&] { kernel.output.write_finished(index, as_any(total.front())); });
}

}  // namespace

void LinesProductKernel::operator()() const {
    if (product.a.type == Type::f64) LinesProduct<double>(*this).run();
    else LinesProduct<float>(*this).run();
}

void PartialTotalsKernel::operator()() const {
    if (output.partial_totals.element_type().size == sizeof(double)) add_partial_totals<double>(*this);
    else add_partial_totals<float>(*this);
}

}  // namespace kiln::detail
