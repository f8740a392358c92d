// Reductions. `init` is used once and sets the result's type; `op` must be associative, and order is kept.
#pragma once

#include <kiln/algorithm/keep_axis.hpp>
#include <kiln/lang/tile.hpp>

namespace kiln {
namespace detail {

struct ReduceInto {
    template <WritableArray Out, ArrayLike X, InitialValue Init, AlgorithmFunctor Op>
    void operator()(Out&& out, const X& x, Init init, Op op, const Plan& plan = {}, Location where = here()) const {
        const auto how = accumulation<Working<AccumulatorOf<Init>>, ElementOf<Out>>(init, op);
        run_reduce_into(how.call(x, plan, where), how, destination(out));
    }

    template <WritableArray Out, ArrayLike X, InitialValue Init, AlgorithmFunctor Op>
    void operator()(Out&& out, const X& x, Axis axis, Init init, Op op, const Plan& plan = {},
                    Location where = here()) const {
        const auto how = accumulation<Working<AccumulatorOf<Init>>, ElementOf<Out>>(init, op);
        run_axis_reduce(how.call(x, plan, where), how, as_expression(x).shape(), axis, destination(out));
    }

    template <WritableArray Out, ArrayLike X, InitialValue Init>
    void operator()(Out&& out, const X& x, Axis axis, Init init, const Plan& plan = {}, Location where = here()) const {
        (*this)(out, x, axis, init, std::plus<>{}, plan, where);
    }

    template <WritableArray Out, ArrayLike X, InitialValue Init>
    void operator()(Out&& out, const X& x, Init init, const Plan& plan = {}, Location where = here()) const {
        (*this)(out, x, init, std::plus<>{}, plan, where);
    }
};

/// A new array with an element for each line of `x` along the axis.
template <StorableType T, ArrayLike X>
ShapedSpan<T> one_for_each_line(const X& x, Axis axis, const Plan& plan) {
    const Shape shape = without_axis(as_expression(x).shape(), axis);
    return kiln::reshape(Buffer<T>(shape.size(), uninitialized, device_for(plan, x)), shape);
}

struct Reduce {
    template <ArrayLike X, InitialValue Init, AlgorithmFunctor Op>
    AccumulatorOf<Init> operator()(const X& x, Init init, Op op, const Plan& plan = {}, Location where = here()) const {
        using Result = Working<AccumulatorOf<Init>>;
        Result result{};
        const auto how = accumulation<Result, Result>(init, op);
        run_reduce(how.call(x, plan, where), how, &result);
        return kiln::cast<AccumulatorOf<Init>>(result);
    }

    template <ArrayLike X, InitialValue Init>
    auto operator()(const X& x, Init init, const Plan& plan = {}, Location where = here()) const {
        return (*this)(x, init, std::plus<>{}, plan, where);
    }

    template <ArrayLike X, InitialValue Init, AlgorithmFunctor Op>
    auto operator()(const X& x, Axis axis, Init init, Op op, const Plan& plan = {}, Location where = here()) const {
        auto out = one_for_each_line<AccumulatorOf<Init>>(x, axis, plan);
        ReduceInto{}(out, x, axis, init, op, plan, where);
        return out;
    }

    template <ArrayLike X, InitialValue Init>
    auto operator()(const X& x, Axis axis, Init init, const Plan& plan = {}, Location where = here()) const {
        return (*this)(x, axis, init, std::plus<>{}, plan, where);
    }

    template <ArrayLike X, InitialValue Init, AlgorithmFunctor Op = std::plus<>>
    auto operator()(const X& x, KeepAxis axis, Init init, Op op = {}, Location where = here()) const {
        return detail::reduced<AccumulatorOf<Init>>(x, axis, init, op, where);
    }

    template <AnyTile X, TileOperand Init, AlgorithmFunctor Op = std::plus<>>
    auto operator()(const X& x, KeepAxis kept, const Init& init, Op op = {}, Location where = here()) const {
        using T = TileElementOf<Init>;
        return kiln::cast<T>(kiln::map(detail::working(op), kiln::cast<Working<T>>(init),
                                       reduce_tile<Working<T>>(x, kept.axis.number, op, where)));
    }

    template <ArrayLike X>
    auto operator()(const X& x, const Plan& plan = {}, Location where = here()) const {
        return (*this)(x, ElementOf<X>{}, plan, where);
    }
};

struct InnerProduct {
    template <ArrayLike X, ArrayLike Y, InitialValue Init, AlgorithmFunctor Op, AlgorithmFunctor F>
    auto operator()(const X& x, const Y& y, Init init, Op op, F f, const Plan& plan = {},
                    Location where = here()) const {
        return Reduce{}(kiln::map(std::move(f), x, y), init, op, plan, where);
    }

    template <ArrayLike X, ArrayLike Y, InitialValue Init>
    auto operator()(const X& x, const Y& y, Init init, const Plan& plan = {}, Location where = here()) const {
        return (*this)(x, y, init, std::plus<>{}, std::multiplies<>{}, plan, where);
    }
};

struct TransformReduce : InnerProduct {
    using InnerProduct::operator();

    template <ArrayLike X, InitialValue Init, AlgorithmFunctor Op, AlgorithmFunctor F>
    auto operator()(const X& x, Init init, Op op, F f, const Plan& plan = {}, Location where = here()) const {
        return Reduce{}(kiln::map(std::move(f), x), init, op, plan, where);
    }
};

template <StorableType T>
constexpr auto zero_of_sum() {
    if constexpr (Small<T>) return 0.0F;
    else if constexpr (AnyVec<T>) return Vec<decltype(zero_of_sum<typename T::component_type>()), T::size()>{};
    else if constexpr (!std::integral<T>) return T{};
    else return std::conditional_t<std::is_unsigned_v<T> && !std::same_as<T, bool>, std::uint64_t, std::int64_t>{};
}

template <StorableType T>
using SumOf = decltype(zero_of_sum<T>());

/// Of two such types. A product with a signed integer is signed.
template <StorableType A, StorableType B>
constexpr auto zero_of_product() {
    if constexpr (AnyVec<A> && AnyVec<B>)
        return Vec<decltype(zero_of_product<typename A::component_type, typename B::component_type>()), A::size()>{};
    else if constexpr (MixedSigns<A, B>) return std::int64_t{};
    else return std::common_type_t<A, B>{};
}

template <StorableType A, StorableType B>
using ProductOf = decltype(zero_of_product<A, B>());

}  // namespace detail

/// `init` and all elements, combined with `op` or else added. With an `Axis` after `x`, the result is a new
/// `ShapedSpan`, and with a `KeepAxis` an expression.
inline constexpr detail::Reduce reduce;
/// As `reduce`, but it leaves the result in the one element of `out`, and does not wait.
inline constexpr detail::ReduceInto reduce_into;
/// `reduce` of `f(x[i], y[i])`, or else of the products.
inline constexpr detail::InnerProduct inner_product;
/// `reduce` of `f(x[i])`. With two arrays it is `inner_product`.
inline constexpr detail::TransformReduce transform_reduce;

/// Of all elements, or along an axis. Integers and `bool` are summed in 64 bits, and 16-bit floating values in `float`.
template <ArrayLike X>
auto sum(const X& x, const Plan& plan = {}, detail::Location where = detail::here()) {
    return reduce(x, detail::SumOf<detail::ElementOf<X>>{}, plan, where);
}

template <ArrayLike X>
auto sum(const X& x, Axis axis, const Plan& plan = {}, detail::Location where = detail::here()) {
    return reduce(x, axis, detail::SumOf<detail::ElementOf<X>>{}, plan, where);
}

template <ArrayLike X>
auto sum(const X& x, KeepAxis axis, detail::Location where = detail::here()) {
    return reduce(x, axis, detail::SumOf<detail::ElementOf<X>>{}, std::plus<>{}, where);
}

template <AnyTile X>
auto sum(const X& x, KeepAxis kept, detail::Location where = detail::here()) {
    return detail::reduce_tile<detail::SumOf<typename X::value_type>>(x, kept.axis.number, std::plus<>{}, where);
}

/// The sum of `x[i] * y[i]`. Integers are multiplied and summed in 64 bits.
template <ArrayLike X, ArrayLike Y>
auto dot(const X& x, const Y& y, const Plan& plan = {}, detail::Location where = detail::here()) {
    using Wide = detail::ProductOf<detail::SumOf<detail::ElementOf<X>>, detail::SumOf<detail::ElementOf<Y>>>;
    return inner_product(x, y, Wide{}, std::plus<>{}, std::multiplies<Wide>{}, plan, where);
}

}  // namespace kiln
