#pragma once

#include <kiln/array/map.hpp>

namespace kiln {
namespace detail {

struct Transform {
    template <ArrayLike X, WritableArray Out, KernelFunctor F>
    void operator()(const X& x, Out&& out, F f, const Plan& plan = {}, Location where = here()) const {
        kiln::assign(out, kiln::map(std::move(f), x), plan, where);
    }

    template <ArrayLike X, ArrayLike Y, WritableArray Out, KernelFunctor F>
    void operator()(const X& x, const Y& y, Out&& out, F f, const Plan& plan = {}, Location where = here()) const {
        kiln::assign(out, kiln::map(std::move(f), x, y), plan, where);
    }
};

}  // namespace detail

/// `out[i] = f(x[i])`, or `f(x[i], y[i])`.
inline constexpr detail::Transform transform;

}  // namespace kiln
