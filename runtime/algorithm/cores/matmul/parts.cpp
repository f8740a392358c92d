#include "runtime/algorithm/cores/matmul/parts.hpp"

#include "jit/tree/formula.hpp"

#include <kiln/lang/group.hpp>

namespace kiln::detail {
namespace {

/// Those that the functor makes whatever the total is. None unless it is a plain formula.
std::vector<NodeId> early_loads_of(const Formula& functor) {
    constexpr std::size_t most = 4;
    if (!functor.is_plain()) return {};
    std::vector<NodeId> loads = functor.loads_without([](std::size_t parameter) { return parameter == 0; });
    // One that a `select` needs on one side only may be safe only there.
    if (loads.size() > most || functor.selects_by_integers()) loads.clear();
    return loads;
}

}  // namespace

Index PartCount::divide(Index& number) const {
    if (!divisor) {
        const Index remainder = number % value;
        number /= value;
        return remainder;
    }
    const Value<std::int32_t> narrow = number, quotient = divisor->quotient_of(narrow);
    number = quotient;
    return narrow - quotient * cast<std::int32_t>(value);
}

ProductPart TracedProduct::part(const Index& number) const {
    constexpr std::int64_t height = band_height;
    Index rest = number;
    const Index in_matrix = blocks.divide(rest);
    Index band = in_matrix;
    const Index in_band = in_a_band.divide(band);
    Index across = in_band;
    const Index in_last_band = last_band_height.divide(across), split = splits.divide(rest),
                begin = split * split_depth;
    const Value<bool> is_last = band == last_band;
    ProductPart part{a.offset,
                     b.offset,
                     rest * blocks.value + in_matrix,
                     rest,
                     (band * height + select(is_last, in_last_band, in_band & (height - 1))) * block_rows,
                     select(is_last, across, in_band >> std::countr_zero(band_height)) * block_columns,
                     split,
                     begin,
                     min(begin + split_depth, depth)};
    for (std::size_t axis = 0; axis < a.batch_steps.size(); ++axis) {
        const Index place = axis == batch_lengths.size() ? rest : batch_lengths[axis].divide(rest);
        part.a_start += place * a.batch_steps[axis];
        part.b_start += place * b.batch_steps[axis];
    }
    return part;
}

std::array<Operand, 4> ProductOutput::arguments_for(Operand total, const Index& row, const Index& column) const {
    const Index batch = matrix_rows ? Index(row / *matrix_rows) : Index(0),
                own_row = matrix_rows ? Index(row - batch * *matrix_rows) : row;
    return {total, Access::operand(batch), Access::operand(own_row), Access::operand(column)};
}

void ProductOutput::prefetch_inputs(const Index& row, const Index& column) const {
    const Formula functor(finish);
    for (const NodeId load : early_loads_of(functor))
        AnyPointer(functor.compute(functor.tree()[load].a, arguments_for({}, row, column)), layout_of<std::uint8_t>)
            .prefetch(0);
}

std::vector<Operand> ProductOutput::load_inputs(std::span<const Index> rows, const Index& column,
                                                std::size_t count) const {
    const Formula functor(finish);
    const std::vector<NodeId> loads = early_loads_of(functor);
    std::vector<Operand> inputs;
    for (std::size_t k = 0; !loads.empty() && k < rows.size() * count; ++k) {
        const auto arguments = arguments_for({}, rows[k / count], column + static_cast<std::int64_t>(k % count));
        for (const NodeId load : loads) inputs.push_back(functor.compute(load, arguments));
    }
    return inputs;
}

Items ProductOutput::finished(const Items& totals, std::span<const Index> rows, const Index& column,
                              std::span<const Operand> inputs) const {
    const std::size_t count = totals.size() / rows.size();
    const Formula functor(finish);
    const std::vector<NodeId> loads = early_loads_of(functor);
    Items results;
    for (std::size_t k = 0; k < totals.size(); ++k) {
        const auto arguments =
            arguments_for(totals[k].leaves().front(), rows[k / count], column + static_cast<std::int64_t>(k % count));
        std::vector<Formula::Known> known;
        for (std::size_t j = 0; j < loads.size(); ++j) known.push_back({loads[j], inputs[k * loads.size() + j]});
        results.push_back(loads.empty() ? AnyValue::result_of(finish, arguments, out.type())
                                        : AnyValue(out.type(), {functor.compute(functor.result(), arguments, known)}));
    }
    return results;
}

void ProductOutput::write(const Index& split, std::span<const Index> rows, const Index& column,
                          const Items& totals) const {
    const std::size_t count = totals.size() / rows.size();
    const auto store = [&](const Columns& array, const Index& first, std::span<const AnyValue> items) {
        for (std::size_t k = 0; k < rows.size(); ++k)
            array.store_pack(first + rows[k] * columns, items.subspan(k * count, count), false);
    };
    if_(is_split, [&] { store(partial_totals, split * size + column, totals); }).else_([&] {
        const std::vector<Operand> inputs = load_inputs(rows, column, count);
        // The assembler would move each load down to its use, and wait for one after another.
        if (!inputs.empty()) Builder::current().add({.op = Op::fence});
        store(out, column, finished(totals, rows, column, inputs));
    });
}

void ProductOutput::write(const Index& split, const Index& index, const AnyValue& total) const {
    if_(is_split, [&] { partial_totals[split * size + index] = total; }).else_([&] { write_finished(index, total); });
}

void ProductOutput::write_finished(const Index& index, const AnyValue& total) const {
    const Index row = index / columns;
    write_finished(row, index - row * columns, total);
}

void ProductOutput::write_finished(const Index& row, const Index& column, const AnyValue& total) const {
    out.store(row * columns + column,
              AnyValue::result_of(finish, arguments_for(total.leaves().front(), row, column), out.type()));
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
        if_(local_id() == 0, [&] { *is_last = counts.count_up(counts[part.block]) + 1 == product.splits.value; });
        barrier();
        if_(*is_last, [&] {
            const Index rows = min(product.rows - part.top, product.block_rows),
                        columns = min(product.columns - part.left, product.block_columns);
            for (const Index own : range(local_id(), rows * columns, group_size())) {
                const Index row = own / columns;
                const Index index =
                    (part.batch * product.rows + part.top + row) * product.columns + part.left + (own - row * columns);
                output.write_finished(index, output.sum_of_splits(index, 0, product.splits.value, 1));
            }
        });
    });
}

}  // namespace kiln::detail
