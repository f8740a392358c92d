// Reductions. `init` is used once and sets the result's type; `op` must be associative, and order is kept.
#pragma once

#include <kiln/algorithm/accumulation.hpp>

namespace kiln {
namespace detail {

struct Reduce {
    template <Array X, Initial Init, Operation Op>
    AccumulatorOf<Init> operator()(const X& x, Init init, Op op, const Plan& plan = {}, Location where = here()) const {
        using Result = AccumulatorOf<Init>;
        return from_bits<Result>(detail::accumulate<Result>(x, init, op, plan, where, run_reduce));
    }

    template <Array X, Initial Init>
    auto operator()(const X& x, Init init, const Plan& plan = {}, Location where = here()) const {
        return (*this)(x, init, std::plus<>{}, plan, where);
    }

    template <Array X>
    auto operator()(const X& x, const Plan& plan = {}, Location where = here()) const {
        return (*this)(x, ElementOf<X>{}, plan, where);
    }
};

struct ReduceInto {
    template <Writable Out, Array X, Initial Init, Operation Op>
    void operator()(Out&& out, const X& x, Init init, Op op, const Plan& plan = {}, Location where = here()) const {
        detail::accumulate<AccumulatorOf<Init>>(
            x, init, op, plan, where, [&](const auto& call, const auto& accumulation) {
                run_reduce_into(call, accumulation, destination(Span<ElementOf<Out>>(out)));
            });
    }

    template <Writable Out, Array X, Initial Init>
    void operator()(Out&& out, const X& x, Init init, const Plan& plan = {}, Location where = here()) const {
        (*this)(out, x, init, std::plus<>{}, plan, where);
    }
};

struct InnerProduct {
    template <Array X, Array Y, Initial Init, Operation Op, Operation F>
    auto operator()(const X& x, const Y& y, Init init, Op op, F f, const Plan& plan = {},
                    Location where = here()) const {
        return Reduce{}(kiln::map(std::move(f), x, y), init, op, plan, where);
    }

    template <Array X, Array Y, Initial Init>
    auto operator()(const X& x, const Y& y, Init init, const Plan& plan = {}, Location where = here()) const {
        return (*this)(x, y, init, std::plus<>{}, std::multiplies<>{}, plan, where);
    }
};

struct TransformReduce : InnerProduct {
    using InnerProduct::operator();

    template <Array X, Initial Init, Operation Op, Operation F>
    auto operator()(const X& x, Init init, Op op, F f, const Plan& plan = {}, Location where = here()) const {
        return Reduce{}(kiln::map(std::move(f), x), init, op, plan, where);
    }
};

template <Scalar T>
using SumOf = std::conditional_t<
    std::floating_point<T>, T,
    std::conditional_t<std::is_unsigned_v<T> && !std::same_as<T, bool>, std::uint64_t, std::int64_t>>;

}  // namespace detail

/// `reduce(x)`, `reduce(x, init)`, `reduce(x, init, op)`.
inline constexpr detail::Reduce reduce;
/// `reduce_into(out, x, init, op)` leaves the result in the one element of `out`, and does not wait.
inline constexpr detail::ReduceInto reduce_into;
/// `inner_product(x, y, init)`, `inner_product(x, y, init, op, f)`.
inline constexpr detail::InnerProduct inner_product;
/// `transform_reduce(x, init, op, f)`, and the two forms of `inner_product`.
inline constexpr detail::TransformReduce transform_reduce;

/// Integers and `bool` are summed in 64 bits.
template <Array X>
auto sum(const X& x, const Plan& plan = {}, detail::Location where = detail::here()) {
    return reduce(x, detail::SumOf<detail::ElementOf<X>>{}, plan, where);
}

/// Integers are multiplied, too, in 64 bits.
template <Array X, Array Y>
auto dot(const X& x, const Y& y, const Plan& plan = {}, detail::Location where = detail::here()) {
    using Wide = detail::SumOf<std::common_type_t<detail::ElementOf<X>, detail::ElementOf<Y>>>;
    return inner_product(x, y, Wide{}, std::plus<>{}, std::multiplies<Wide>{}, plan, where);
}

}  // namespace kiln
