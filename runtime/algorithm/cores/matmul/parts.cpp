#include "runtime/algorithm/cores/matmul/parts.hpp"

#include <kiln/lang/group.hpp>

namespace kiln::detail {
namespace {

/// Returns the remainder. Small products mostly divide by 1, and would feel the time of that.
Index divide(Index& number, const Index& divisor) {
    Index remainder = 0;
    if_(divisor != 1, [&] {
        const Index quotient = number / divisor;
        remainder = number - quotient * divisor;
        number = quotient;
    });
    return remainder;
}

}  // namespace

ProductPart TracedProduct::part(const Index& number) const {
    Index rest = number, block = divide(rest, blocks_down * blocks_across), down = 0;
    const Index in_matrix = block;
    // The groups that run at one time take a band of blocks, whose factors stay in the cache.
    constexpr std::int64_t band_height = 8;
    if_(blocks_down != 1, [&] {
        Index band = block;
        block = divide(band, band_height * blocks_across);
        down = band * band_height + divide(block, min(blocks_down - band * band_height, band_height));
    });
    const Index split = divide(rest, splits), begin = split * split_depth;
    ProductPart part{a.offset,
                     b.offset,
                     rest * blocks_down * blocks_across + in_matrix,
                     rest,
                     down * block_rows,
                     block * block_columns,
                     split,
                     begin,
                     min(begin + split_depth, depth)};
    for (std::size_t axis = 0; axis < batch_lengths.size(); ++axis) {
        const Index place = axis + 1 == batch_lengths.size() ? rest : divide(rest, batch_lengths[axis]);
        part.a_start += place * a.batch_steps[axis];
        part.b_start += place * b.batch_steps[axis];
    }
    return part;
}

AnyValue ProductOutput::finished(const AnyValue& total, const Index& row, const Index& column) const {
    const Index batch = matrix_rows ? Index(row / *matrix_rows) : Index(0),
                own_row = matrix_rows ? Index(row - batch * *matrix_rows) : row;
    const std::array arguments{total.leaves().front(), Access::operand(batch), Access::operand(own_row),
                               Access::operand(column)};
    return AnyValue::result_of(finish, arguments, out.type());
}

// All results are computed before the first is stored, so that the functor's loads are in flight together.
void ProductOutput::write(const Index& split, std::span<const Index> rows, const Index& column,
                          const Items& totals) const {
    const std::size_t count = totals.size() / rows.size();
    const auto store = [&](const Columns& array, const Index& first, std::span<const AnyValue> items) {
        for (std::size_t k = 0; k < rows.size(); ++k)
            array.store_pack(first + rows[k] * columns, items.subspan(k * count, count), false);
    };
    if_(is_split, [&] { store(partial_totals, split * size + column, totals); }).else_([&] {
        Items results;
        for (std::size_t k = 0; k < totals.size(); ++k)
            results.push_back(finished(totals[k], rows[k / count], column + static_cast<std::int64_t>(k % count)));
        store(out, column, results);
    });
}

void ProductOutput::write(const Index& split, const Index& index, const AnyValue& total) const {
    if_(is_split, [&] { partial_totals[split * size + index] = total; }).else_([&] { write_finished(index, total); });
}

void ProductOutput::write_finished(const Index& index, const AnyValue& total) const {
    const Index row = index / columns;
    out.store(index, finished(total, row, index - row * columns));
}

AnyValue ProductOutput::sum_of_splits(const Index& index, const Index& first, const Index& end,
                                      std::int64_t step) const {
    const auto sum_as = [&]<class T>(T) {
        constexpr std::int64_t loads = 16;
        Value<T> total;
        for (const Index next : range(first, end, loads * step)) {
            Numbers<T> terms(loads);
            for (std::int64_t k = 0; k < loads; ++k) {
                const Index split = next + k * step;
                if_(split < end, [&] { terms.begin()[k] = partial_totals.load(split * size + index).as<T>(); });
            }
            for (std::size_t apart = loads / 2; apart > 0; apart /= 2)
                for (std::size_t k = 0; k < apart; ++k) terms[k] += terms[k + apart];
            total += terms.front();
        }
        return as_any(total);
    };
    return partial_totals.element_type().size == sizeof(double) ? sum_as(0.0) : sum_as(0.0F);
}

void LastGroupAdds::finish(const TracedProduct& product, const ProductPart& part, const ProductOutput& output) const {
    if_(is_wanted, [&] {
        const auto is_last = shared<bool>(1);
        barrier();
        if_(local_id() == 0, [&] { *is_last = counts.count_up(counts[part.block]) + 1 == product.splits; });
        barrier();
        if_(*is_last, [&] {
            const Index rows = min(product.rows - part.top, product.block_rows),
                        columns = min(product.columns - part.left, product.block_columns);
            for (const Index own : range(local_id(), rows * columns, group_size())) {
                const Index row = own / columns;
                const Index index =
                    (part.batch * product.rows + part.top + row) * product.columns + part.left + (own - row * columns);
                output.write_finished(index, output.sum_of_splits(index, 0, product.splits, 1));
            }
        });
    });
}

}  // namespace kiln::detail
