// Scans. `out` may be the input. `init` is used once; `op` must be associative, and order is kept.
#pragma once

#include <kiln/algorithm/accumulation.hpp>

namespace kiln {
namespace detail {

/// The wider of an operator's result and the output's elements, without losing a sign or a fraction.
template <StorableType Result, StorableType Out>
constexpr auto wider() {
    if constexpr (!ScalarType<Result> || !ScalarType<Out>)
        return std::conditional_t<(sizeof(Out) > sizeof(Result)), Out, Result>{};
    else if constexpr (std::floating_point<Result> != std::floating_point<Out>)
        return std::conditional_t<std::floating_point<Result>, Result, Out>{};
    else if constexpr (sizeof(Out) <= sizeof(Result)) return Result{};
    else if constexpr (std::is_signed_v<Result> && std::is_unsigned_v<Out>) return std::make_signed_t<Out>{};
    else return Out{};
}

template <class Init, class Op, StorableType T, StorableType Out>
constexpr auto scan_accumulator() {
    if constexpr (std::same_as<Init, NoInitial>) return wider<Working<ResultOf<Op, T, T>>, Working<Out>>();
    else return Working<AccumulatorOf<Init>>{};
}

template <class Init, class Op, ArrayLike X, ArrayLike Out>
using ScanAccumulator = decltype(scan_accumulator<Init, Op, ElementOf<X>, ElementOf<Out>>());

template <ArrayLike X, WritableArray Out, class Init, class Op>
void scan(ScanKind kind, const X& x, std::optional<Axis> axis, Out& out, const Init& init, const Op& op,
          const Plan& plan, Location where) {
    const auto how = accumulation<ScanAccumulator<Init, Op, X, Out>, ElementOf<Out>>(init, op);
    if (axis) run_axis_scan(how.call(x, plan, where), how, as_expression(x).shape(), *axis, kind, destination(out));
    else run_scan(how.call(x, plan, where), how, kind, destination(out));
}

struct InclusiveScan {
    template <ArrayLike X, WritableArray Out, AlgorithmFunctor Op, InitialValue Init>
    void operator()(const X& x, Out&& out, Op op, Init init, const Plan& plan = {}, Location where = here()) const {
        detail::scan(ScanKind::inclusive, x, {}, out, init, op, plan, where);
    }

    template <ArrayLike X, WritableArray Out, AlgorithmFunctor Op>
    void operator()(const X& x, Out&& out, Op op, const Plan& plan = {}, Location where = here()) const {
        detail::scan(ScanKind::inclusive, x, {}, out, no_initial, op, plan, where);
    }

    template <ArrayLike X, WritableArray Out>
    void operator()(const X& x, Out&& out, const Plan& plan = {}, Location where = here()) const {
        (*this)(x, out, std::plus<>{}, plan, where);
    }

    template <ArrayLike X, WritableArray Out, AlgorithmFunctor Op>
    void operator()(const X& x, Axis axis, Out&& out, Op op, const Plan& plan = {}, Location where = here()) const {
        detail::scan(ScanKind::inclusive, x, axis, out, no_initial, op, plan, where);
    }

    template <ArrayLike X, WritableArray Out>
    void operator()(const X& x, Axis axis, Out&& out, const Plan& plan = {}, Location where = here()) const {
        (*this)(x, axis, out, std::plus<>{}, plan, where);
    }
};

struct ExclusiveScan {
    template <ArrayLike X, WritableArray Out, InitialValue Init, AlgorithmFunctor Op>
    void operator()(const X& x, Out&& out, Init init, Op op, const Plan& plan = {}, Location where = here()) const {
        detail::scan(ScanKind::exclusive, x, {}, out, init, op, plan, where);
    }

    template <ArrayLike X, WritableArray Out, InitialValue Init>
    void operator()(const X& x, Out&& out, Init init, const Plan& plan = {}, Location where = here()) const {
        (*this)(x, out, init, std::plus<>{}, plan, where);
    }

    template <ArrayLike X, WritableArray Out, InitialValue Init, AlgorithmFunctor Op>
    void operator()(const X& x, Axis axis, Out&& out, Init init, Op op, const Plan& plan = {},
                    Location where = here()) const {
        detail::scan(ScanKind::exclusive, x, axis, out, init, op, plan, where);
    }

    template <ArrayLike X, WritableArray Out, InitialValue Init>
    void operator()(const X& x, Axis axis, Out&& out, Init init, const Plan& plan = {}, Location where = here()) const {
        (*this)(x, axis, out, init, std::plus<>{}, plan, where);
    }
};

struct TransformInclusiveScan {
    template <ArrayLike X, WritableArray Out, AlgorithmFunctor Op, AlgorithmFunctor F, InitialValue Init>
    void operator()(const X& x, Out&& out, Op op, F f, Init init, const Plan& plan = {},
                    Location where = here()) const {
        InclusiveScan{}(kiln::map(std::move(f), x), out, op, init, plan, where);
    }

    template <ArrayLike X, WritableArray Out, AlgorithmFunctor Op, AlgorithmFunctor F>
    void operator()(const X& x, Out&& out, Op op, F f, const Plan& plan = {}, Location where = here()) const {
        InclusiveScan{}(kiln::map(std::move(f), x), out, op, plan, where);
    }
};

struct TransformExclusiveScan {
    template <ArrayLike X, WritableArray Out, InitialValue Init, AlgorithmFunctor Op, AlgorithmFunctor F>
    void operator()(const X& x, Out&& out, Init init, Op op, F f, const Plan& plan = {},
                    Location where = here()) const {
        ExclusiveScan{}(kiln::map(std::move(f), x), out, init, op, plan, where);
    }
};

}  // namespace detail

/// `out[i]` is the elements up to and with `x[i]`, combined with `op` or else added. With an `Axis`, each line is
/// scanned apart.
inline constexpr detail::InclusiveScan inclusive_scan;
/// `out[i]` is `init` and the elements before `x[i]`, combined with `op` or else added. With an `Axis`, each line is
/// scanned apart.
inline constexpr detail::ExclusiveScan exclusive_scan;
/// `inclusive_scan` of `f(x[i])`.
inline constexpr detail::TransformInclusiveScan transform_inclusive_scan;
/// `exclusive_scan` of `f(x[i])`.
inline constexpr detail::TransformExclusiveScan transform_exclusive_scan;

}  // namespace kiln
