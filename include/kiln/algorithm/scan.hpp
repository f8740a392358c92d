// Scans. `out` may be the input. `init` is used once; `op` must be associative, and order is kept.
#pragma once

#include <kiln/algorithm/accumulation.hpp>

namespace kiln {
namespace detail {

/// The wider of an operator's result and the output's elements, without losing a sign or a fraction.
template <Scalar Result, Scalar Out>
constexpr auto wider() {
    if constexpr (std::floating_point<Result> != std::floating_point<Out>)
        return std::conditional_t<std::floating_point<Result>, Result, Out>{};
    else if constexpr (sizeof(Out) <= sizeof(Result)) return Result{};
    else if constexpr (std::is_signed_v<Result> && std::is_unsigned_v<Out>) return std::make_signed_t<Out>{};
    else return Out{};
}

template <class Init, class Op, Scalar T, Scalar Out>
constexpr auto scan_accumulator() {
    if constexpr (std::same_as<Init, NoInitial>) return wider<ResultOf<Op, T, T>, Out>();
    else return AccumulatorOf<Init>{};
}

template <Array X, Writable Out, class Init, class Op>
void scan(ScanKind kind, const X& x, Out& out, const Init& init, const Op& op, const Plan& plan, Location where) {
    using Accumulator = decltype(scan_accumulator<Init, Op, ElementOf<X>, ElementOf<Out>>());
    detail::accumulate<Accumulator>(x, init, op, plan, where, [&](const auto& call, const auto& accumulation) {
        run_scan(call, accumulation, kind, destination(Span<ElementOf<Out>>(out)));
    });
}

struct InclusiveScan {
    template <Array X, Writable Out, Operation Op, Initial Init>
    void operator()(const X& x, Out&& out, Op op, Init init, const Plan& plan = {}, Location where = here()) const {
        detail::scan(ScanKind::inclusive, x, out, init, op, plan, where);
    }

    template <Array X, Writable Out, Operation Op>
    void operator()(const X& x, Out&& out, Op op, const Plan& plan = {}, Location where = here()) const {
        detail::scan(ScanKind::inclusive, x, out, NoInitial{}, op, plan, where);
    }

    template <Array X, Writable Out>
    void operator()(const X& x, Out&& out, const Plan& plan = {}, Location where = here()) const {
        (*this)(x, out, std::plus<>{}, plan, where);
    }
};

struct ExclusiveScan {
    template <Array X, Writable Out, Initial Init, Operation Op>
    void operator()(const X& x, Out&& out, Init init, Op op, const Plan& plan = {}, Location where = here()) const {
        detail::scan(ScanKind::exclusive, x, out, init, op, plan, where);
    }

    template <Array X, Writable Out, Initial Init>
    void operator()(const X& x, Out&& out, Init init, const Plan& plan = {}, Location where = here()) const {
        (*this)(x, out, init, std::plus<>{}, plan, where);
    }
};

struct TransformInclusiveScan {
    template <Array X, Writable Out, Operation Op, Operation F, Initial Init>
    void operator()(const X& x, Out&& out, Op op, F f, Init init, const Plan& plan = {},
                    Location where = here()) const {
        InclusiveScan{}(kiln::map(std::move(f), x), out, op, init, plan, where);
    }

    template <Array X, Writable Out, Operation Op, Operation F>
    void operator()(const X& x, Out&& out, Op op, F f, const Plan& plan = {}, Location where = here()) const {
        InclusiveScan{}(kiln::map(std::move(f), x), out, op, plan, where);
    }
};

struct TransformExclusiveScan {
    template <Array X, Writable Out, Initial Init, Operation Op, Operation F>
    void operator()(const X& x, Out&& out, Init init, Op op, F f, const Plan& plan = {},
                    Location where = here()) const {
        ExclusiveScan{}(kiln::map(std::move(f), x), out, init, op, plan, where);
    }
};

}  // namespace detail

/// `inclusive_scan(x, out)`, `(x, out, op)`, `(x, out, op, init)`.
inline constexpr detail::InclusiveScan inclusive_scan;
/// `exclusive_scan(x, out, init)`, `(x, out, init, op)`.
inline constexpr detail::ExclusiveScan exclusive_scan;
/// `transform_inclusive_scan(x, out, op, f)`, `(x, out, op, f, init)`.
inline constexpr detail::TransformInclusiveScan transform_inclusive_scan;
/// `transform_exclusive_scan(x, out, init, op, f)`.
inline constexpr detail::TransformExclusiveScan transform_exclusive_scan;

}  // namespace kiln
