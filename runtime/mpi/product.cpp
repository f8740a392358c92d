// Each rank makes some of the result's first axis, for which it needs those rows or batches of a factor that has that
// axis, and all of one that has not.
#include "runtime/mpi/spreading.hpp"
#include "runtime/mpi/steps.hpp"

#include <kiln/lang/function.hpp>

namespace kiln::detail {
namespace {

struct Sides {
    explicit Sides(const Product& product) {
        const Shape &a = product.a.strides.shape, &b = product.b.strides.shape;
        rows = a.rank() > 1 ? a[a.rank() - 2] : 1;
        columns = b.rank() > 1 ? b[b.rank() - 1] : 1;
        const std::size_t rank = std::max(a.rank(), b.rank());
        is_batch = rank > 2;
        const std::size_t in_a = a.rank() == rank && rank > 1 ? a[0] : 1,
                          in_b = b.rank() == rank && is_batch ? b[0] : 1;
        first = std::max(in_a, in_b);
        cuts_a = in_a > 1;
        cuts_b = in_b > 1;
    }

    std::size_t rows, columns;
    /// The length of the axis that is dealt out.
    std::size_t first;
    bool is_batch, cuts_a, cuts_b;
};

struct OwnFactor {
    MemoryRange elements;
    Strides strides;
};

OwnFactor own_factor(Ranks& ranks, const AlgorithmCall& origin, const Product::Factor& factor, const Layout& type,
                     const Blocks& parts, bool is_cut) {
    const Strides& strides = factor.strides;
    const Interval own = parts[ranks.own()];
    if (!is_cut) {
        Blocks wanted;
        for (const Interval part : parts)
            wanted.push_back(interval(0, part.size() != 0 ? factor.elements.bytes / type.size : 0));
        return {fetched(ranks, holding_of(factor.elements, ranks, type.size), wanted, type.size), strides};
    }
    if (!is_spread(factor.elements))
        return {factor.elements,
                own.size() == 0 ? strides : strides.sliced(std::array<Cut, 1>{Slice{own.first(), own.size()}})};
    const std::size_t size = strides.shape.size(), row = size / strides.shape[0];
    const auto in_order = [&](const Cursor& cursor) {
        return element_at(Cursor(source_index(strides, cursor)), {factor.elements, type});
    };
    const MemoryRange elements =
        strides.is_contiguous() || size == 0
            ? slice(factor.elements, size == 0 ? 0 : static_cast<std::size_t>(strides.offset), size, type.size)
            : stored_by_rows(ranks, Step(origin, size, type, in_order), row).columns.front().elements;
    return {fetched(ranks, holding_of(elements, ranks, type.size), scaled(parts, row), type.size),
            Strides::contiguous(with_axis_replaced(strides.shape, 0, own.size()), own.size() * row)};
}

void multiply_parts(Ranks& ranks, const AlgorithmCall& origin, const Product& product, const Layout& total) {
    const Sides sides(product);
    const Blocks parts = even_blocks(sides.first, ranks.count());
    const Layout& type = layout_of_element(product.type);
    const OwnFactor a = own_factor(ranks, origin, product.a, type, parts, sides.cuts_a),
                    b = own_factor(ranks, origin, product.b, type, parts, sides.cuts_b);
    const std::size_t each = product.out.size() / sides.first, before = parts[ranks.own()].first();
    const auto define_shifted = [&] {
        const Routine finish = product.define_finish();
        return record::define([&] {
            std::vector<Operand> arguments(1);
            record::function_parameters(total, arguments);
            for (const std::size_t shift : {sides.is_batch ? before * (each / sides.rows / sides.columns) : 0,
                                            sides.is_batch ? 0 : before, std::size_t{0}})
                arguments.push_back(
                    Access::operand(from_operands<Index>(function_parameters<Index>().data()) + as_index(shift)));
            record::yield(AnyValue::result_of(finish, arguments, *product.out.type).leaves());
        });
    };
    const Plan plan = plan_here(ranks, product.plan);
    write_blocks(ranks, product.out, scaled(parts, each), [&](const Destination& own) {
        run_matmul({product.type,
                    {a.elements, a.strides},
                    {b.elements, b.strides},
                    product.signature,
                    product.is_built_in ? product.define_finish : FunctionRef<Routine()>(define_shifted),
                    product.is_built_in,
                    own,
                    plan,
                    product.where});
    });
}

}  // namespace

void multiply_over_ranks(Ranks& ranks, const Product& product) {
    const Layout& total = layout_of_number(product.type == Type::f64 ? Type::f64 : Type::f32);
    const auto nothing = [](const Cursor& /*cursor*/) {};
    const AlgorithmCall origin{product.signature, 0, total, nothing, product.plan, product.where};
    if (product.is_built_in || ranks_used_by(product.define_finish, product.where) == nullptr)
        return multiply_parts(ranks, origin, product, total);
    // A functor that reads spread arrays runs where the output lies.
    const Sides sides(product);
    const std::size_t size = product.out.size();
    const Destination totals(spread_scratch(ranks, even_blocks(size, ranks.count(), size / sides.first), total.size),
                             total);
    multiply_parts(ranks, origin,
                   {product.type, product.a, product.b, product.signature, [&] { return define_unchanged(total, 3); },
                    false, totals, product.plan, product.where},
                   total);
    generate(product.out, origin, [&](const Cursor& cursor) {
        const std::span<const Operand> place =
            cursor.coordinates({size / sides.rows / sides.columns, sides.rows, sides.columns});
        std::vector<Operand> arguments{element_at(cursor, totals).leaves().front()};
        for (const Operand& each : place) arguments.emplace_back(record::copy(each, Type::i64), Type::i64);
        return AnyValue::result_of(product.define_finish(), arguments, *product.out.type);
    });
}

}  // namespace kiln::detail
