// What the products of real, complex and sparse matrices share.
#pragma once

#include <kiln/algorithm/cores.hpp>
#include <kiln/algorithm/reduce.hpp>

namespace kiln::detail {

/// Throws a `LaunchError` unless the two can be multiplied.
Shape shape_of_product(const Shape& a, const Shape& b);

/// Calls `f` with as much of a total's place as that takes. It borrows `f`.
template <StorableType Total, class F>
auto finish_with(const F& f) {
    return [&f](const Value<Total>& total, const Index& batch, const Index& row, const Index& column) {
        if constexpr (std::invocable<const F&, const Value<Total>&>) return detail::call(f, total);
        else if constexpr (std::invocable<const F&, const Value<Total>&, const Index&, const Index&>)
            return detail::call(f, total, row, column);
        else return detail::call(f, total, batch, row, column);
    };
}

/// `totals` has three axes: the batch, the rows and the columns.
template <StorableType Out, ArrayExpression Totals, class F>
void write_finished(const Totals& totals, const F& f, const Destination& out, const Plan& plan, Location where) {
    const Shape shape = totals.shape();
    write_elements<Out>(kiln::map(finish_with<ElementOf<Totals>>(f), totals,
                                  kiln::reshape(kiln::iota<std::int64_t>(shape[0]), {-1, 1, 1}),
                                  kiln::reshape(kiln::iota<std::int64_t>(shape[1]), {-1, 1}),
                                  kiln::iota<std::int64_t>(shape[2])),
                        out, plan, where);
}

}  // namespace kiln::detail
